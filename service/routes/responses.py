"""From an operation's reply to an HTTP response."""

import os

from starlette.responses import Response, StreamingResponse

from service.replies import Reply


def response_for(reply: Reply, status: int = 200) -> Response:
    if reply.file is None:
        return Response(reply.content, status, reply.headers, reply.media_type)
    headers = {**reply.headers, "Content-Length": str(reply.file.seek(0, os.SEEK_END))}
    return StreamingResponse(reply.chunks(), status, headers, reply.media_type)
