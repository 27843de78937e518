"""What makes a described call a method: blocking on one client, and awaited on the other."""

import functools
import types
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from covey_client.requests import Call
from covey_client.session import Session

P = ParamSpec("P")
T = TypeVar("T")


class Blocking:
    _session: Session


class Awaiting:
    _session: Session


def finish(steps: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        steps.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("A blocking call tried to suspend.")


class Method(Generic[P, T]):
    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        @functools.wraps(describe)
        def blocking(client: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return finish(client._session.run(describe(client, *args, **kwargs)))

        @functools.wraps(describe)
        async def awaiting(client: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await client._session.run(describe(client, *args, **kwargs))

        self._blocking, self._awaiting = blocking, awaiting

    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Blocking | Awaiting | None, owner: type) -> Callable[..., Any]:
        function = self._awaiting if issubclass(owner, Awaiting) else self._blocking
        return function if client is None else types.MethodType(function, client)


def described(method: Any, *args: Any, **kwargs: Any) -> Call[Any]:
    """The call that a client's method would send."""
    call: Call[Any] = method.__wrapped__(method.__self__, *args, **kwargs)
    return call
