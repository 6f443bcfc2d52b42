"""The shapes that every HTTP route shares."""

from typing import Generic, TypeVar

from troth_contracts.base import Contract

Item = TypeVar("Item")


class Page(Contract, Generic[Item]):
    """Newest first. Pass `next_cursor` as `cursor` until it is null."""

    items: list[Item]
    next_cursor: str | None = None


class Problem(Contract):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    reason: str
    detail: str


class Health(Contract):
    status: str
