"""The time and memory of one HTTP call, which may be cut off."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import httpx

from benchmarks.measure import duration, timed, times
from benchmarks.servers import Peak, Server


class Cost(NamedTuple):
    """With no `answer` the call was cut off, and both figures are lower bounds."""

    seconds: float
    megabytes: int
    answer: httpx.Response | None

    @property
    def time(self) -> str:
        return self._bound(duration(self.seconds))

    @property
    def memory(self) -> str:
        return self._bound(f"{self.megabytes:,}")

    def ratio_to(self, other: "Cost") -> str:
        return self._bound(times(self.seconds / other.seconds))

    def beside(self, other: "Cost") -> str:
        both = f"{self.time} / {other.time}"
        return f"{both}, {other.ratio_to(self)}" if self.answer else both

    def _bound(self, figure: str) -> str:
        return figure if self.answer else f"over {figure}"


def cost(server: Server, call: Callable[[], httpx.Response], limit: float = 3600) -> Cost:
    """A server that gives no answer within `limit` seconds is killed, and started again."""
    usual, server.timeout = server.timeout, httpx.Timeout(None, read=limit)
    seconds, answer = limit, None
    with Peak(server.family()) as peak, suppress(httpx.ReadTimeout):
        seconds, answer = timed(call, budget=0.4)
    server.timeout = usual
    if answer is None:
        server.restart()
    return Cost(seconds, peak.megabytes, answer)
