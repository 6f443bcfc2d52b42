"""How one definition of a call serves both the blocking and the asynchronous client.

A call is a generator that does no network I/O: it yields each `Request`, and is sent the successful
response or thrown the refusal. Each client has one loop that drives such generators.
"""

from collections.abc import Callable, Coroutine, Generator, Mapping
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar, overload

import httpx

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Request:
    """Every request is safe to repeat: the services give the same content the same record."""

    method: str
    path: str
    params: Mapping[str, Any] = field(default_factory=dict)
    json: Any = None
    upload: Path | bytes | None = None
    save_to: Path | None = None
    slow: bool = False
    """Whether the server works through gigabytes before it answers."""


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class Compute:
    """Something slow, which must not hold up an event loop."""

    do: Callable[[], object]


Step: TypeAlias = Request | Pause | Compute
Steps: TypeAlias = Generator[Step, httpx.Response, R]


class Blocking:
    def _run(self, steps: Steps[R]) -> R:
        raise NotImplementedError


class Awaiting:
    async def _run(self, steps: Steps[R]) -> R:
        raise NotImplementedError


class call(Generic[P, R]):  # noqa: N801
    """Makes a generator method a client's method. On the class it stays a generator function, so
    one call uses another with `yield from Area.other(self, ...)`."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[R]]) -> None:
        self._steps = steps

    @overload
    def __get__(self, client: None, owner: type) -> Callable[Concatenate[Any, P], Steps[R]]: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        if client is None:
            return self._steps
        steps = self._steps.__get__(client)
        return wraps(steps)(lambda *args, **kwargs: client._run(steps(*args, **kwargs)))
