"""From an operation's reply to an HTTP response."""

import os

from starlette.responses import Response, StreamingResponse

from service.replies import JSON, Reply

# Up to this size, reading a reply takes less time than handing that to a thread.
_STREAMED_PAST = 1 << 21


class _Json(Response):
    """Starlette's own way to two headers takes a twentieth of a one-row prediction."""

    def __init__(self, content: bytes, status: int) -> None:
        self.body, self.status_code, self.background = content, status, None
        length = b"%d" % len(content)
        self.raw_headers = [(b"content-length", length), (b"content-type", b"application/json")]


def response_for(reply: Reply, status: int = 200) -> Response:
    size = reply.file.seek(0, os.SEEK_END) if reply.file else 0
    if reply.file and size <= _STREAMED_PAST:
        reply = reply._replace(content=b"".join(reply.chunks()), file=None)
    if reply.file is None and reply.media_type == JSON and not reply.headers:
        return _Json(reply.content, status)
    if reply.file is None:
        return Response(reply.content, status, reply.headers, reply.media_type)
    headers = {**reply.headers, "Content-Length": str(size)}
    return StreamingResponse(reply.chunks(), status, headers, reply.media_type)
