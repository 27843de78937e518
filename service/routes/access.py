"""Who may call what, from where, and how often."""

import hashlib
import re
import time
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import Scope

from core.errors import quoted
from service.errors import BusyError, ForbiddenError, UnauthorizedError
from service.settings import Settings

PROBES = ("/healthz", "/readyz", "/v2/health/live", "/v2/health/ready")
_OPEN = re.compile(r"/|/docs|/openapi\.json|/favicon\.ico|/static(-offline-docs)?/.*")
_MOST_CALLERS = 10_000
_FOR_PREDICTING = re.compile(r"/predict|/v2(/.*)?|/jobs(/.*)?")


class Caller(NamedTuple):
    name: str
    """Its key's digest, or empty where there are no keys."""
    may_manage: bool


_ANYONE, _STRANGER = Caller("", True), Caller("", False)


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


def _digest(key: bytes) -> str:
    """Keys are looked up by digest, so the time that takes tells nothing of them."""
    return hashlib.sha256(key).hexdigest()


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._callers = {
            _digest(key.encode()): Caller(_digest(key.encode()), may_manage)
            for keys, may_manage in ((settings.predict_keys, False), (settings.api_keys, True))
            for key in keys
        }
        self._hosts = {_name_in(host) for host in settings.allowed_hosts}
        self._is_own_host = lru_cache(256)(self._is_own)
        self._rate = settings.rate_limit
        self._due: dict[str, float] = {}

    def admit(self, scope: Scope, headers: dict[bytes, bytes]) -> Caller:
        host, path = headers.get(b"host", b"localhost").decode("latin-1"), scope["path"]
        if not self._is_own_host(host):
            detail = f"This service does not answer to the name {quoted(host)}."
            raise ForbiddenError("foreign_host", f"{detail} Add it to COVEY_ALLOWED_HOSTS.")
        if b"origin" in headers or b"sec-fetch-site" in headers:
            self._refuse_other_sites(scope, headers, host)
        if path in PROBES:
            return _STRANGER
        caller = self._identify(headers) if self._callers else _ANYONE
        if _OPEN.fullmatch(path):
            return caller
        self._count(caller.name or (scope.get("client") or [""])[0])
        if caller.may_manage:
            return caller
        if caller is _STRANGER:
            detail = "This call needs a valid API key. Send it as `Authorization: Bearer <key>`."
            raise UnauthorizedError("unauthorized", detail)
        if not _FOR_PREDICTING.fullmatch(path):
            raise ForbiddenError("forbidden", "This key may only predict. Use a full key.")
        return caller

    def _identify(self, headers: dict[bytes, bytes]) -> Caller:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        is_bearer = scheme.lower() == b"bearer"
        return self._callers.get(_digest(key.strip()), _STRANGER) if is_bearer else _STRANGER

    def _is_own(self, host: str) -> bool:
        """A foreign page gets here by pointing its own name at this machine, so addresses pass."""
        name = _name_in(host)
        if name == "localhost" or name in self._hosts or (self._callers and not self._hosts):
            return True
        try:
            ip_address(name)
        except ValueError:
            return False
        return True

    def _refuse_other_sites(self, scope: Scope, headers: dict[bytes, bytes], host: str) -> None:
        """A browser tells where a request comes from. A link to one of our pages is fine."""
        origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site")
        if site in (b"same-origin", b"none") and origin is None:
            return
        if origin is None:
            is_ours = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        else:
            source = origin.decode("latin-1").partition("://")[2]
            is_ours = source.lower() == host.lower() or _name_in(source) in self._hosts
        if not is_ours:
            detail = "A page on another site may not call this service. Call it from your server."
            raise ForbiddenError("foreign_origin", detail)

    def _count(self, caller: str) -> None:
        """Each request puts its caller further ahead of the clock, by a second at the most."""
        due, now = self._due.get(caller, 0.0), time.monotonic()
        if due - now > max(0.0, 1 - 1 / self._rate):
            detail = f"This caller is over the limit of {self._rate:g} requests a second."
            raise BusyError(
                "rate_limited", f"{detail} Send rows in batches, or raise COVEY_RATE_LIMIT."
            )
        if not due and len(self._due) > _MOST_CALLERS:
            self._due = {name: own for name, own in self._due.items() if own > now}
        self._due[caller] = max(due, now) + 1 / self._rate


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or "?"
    except ValueError:
        return "?"
