"""Reading a projection, and remembering the version of every aggregate that was read."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, Self

from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.errors import NotFound
from troth_contracts.projects import aggregate_suffix
from troth_domain.collections import Collection, R
from troth_runtime.projection.reader import Reader, Selection

_LAST_POSITION = 2**63 - 1


class ReadModel:
    """The records that one request or decision reads. Asked the same twice, it answers the same.

    It sees one project. Another's record is absent, just as one that was never made.
    """

    def __init__(self, reader: Reader, project: str = DEFAULT_PROJECT) -> None:
        self._reader = reader
        self.project = project
        self._only: str | None = project
        self._found: dict[tuple[str | None, str, str], Any] = {}
        self._listed: dict[tuple[object, ...], Sequence[Any]] = {}
        self.expected: dict[str, int] = {}
        """An append that follows from these reads holds only while these versions do."""

    def everywhere(self) -> Self:
        """The same reading, of every project. Nothing that it finds may reach a caller."""
        wider = copy(self)
        wider._only = None
        return wider

    async def find_each(self, collection: Collection[R], ids: Iterable[str]) -> dict[str, R | None]:
        keys = {id_: (self._only, collection.name, id_) for id_ in ids}
        if unread := [id_ for id_, key in keys.items() if key not in self._found]:
            await self._pin_shared(collection, {})
            for id_, record, version in await self._fetch(collection, unread):
                if record and self._only not in (None, record.project):
                    self._found[keys[id_]] = None
                else:
                    self._found[keys[id_]] = record
                    self._note(collection, id_, version)
        return {id_: self._found[key] for id_, key in keys.items()}

    async def find(self, collection: Collection[R], id_: str) -> R | None:
        return (await self.find_each(collection, [id_]))[id_]

    async def get_each(self, collection: Collection[R], ids: Iterable[str]) -> dict[str, R]:
        found = {}
        for id_, record in (await self.find_each(collection, ids)).items():
            if record is None:
                raise NotFound(
                    f"{collection.name}_not_found",
                    f"No {collection.name} has the id {id_[:200]!r}. Add it first, or list them.",
                )
            found[id_] = record
        return found

    async def get(self, collection: Collection[R], id_: str) -> R:
        return (await self.get_each(collection, [id_]))[id_]

    async def list(
        self,
        collection: Collection[R],
        *,
        after: int = 0,
        before: int | None = None,
        limit: int | None = None,
        oldest_first: bool = False,
        **filters: str | set[str] | None,
    ) -> Sequence[R]:
        """Newest first, of the records first made strictly between two positions.

        A filter is a value, or a set of values of which any will do.
        """
        given = {
            key: frozenset(value) if isinstance(value, set) else value
            for key in sorted(filters, key=collection.keys.index)
            if (value := filters[key]) is not None
        }
        selection = Selection(
            given, after, before or _LAST_POSITION, limit, oldest_first, self._only
        )
        asked = (collection.name, *given.items(), *selection[1:])
        if asked not in self._listed:
            await self._pin_shared(collection, given)
            rows = await self._select(collection, selection)
            self._listed[asked] = [record for _, record, _ in rows]
            for id_, _, version in rows:
                self._note(collection, id_, version)
        return self._listed[asked]

    async def pin(self, aggregate: str) -> int:
        """Its version, which must then still hold when the decision is appended."""
        if aggregate not in self.expected:
            self.expected[aggregate] = await self._version(aggregate)
        return self.expected[aggregate]

    def _note(self, collection: Collection[Any], id_: str, version: int) -> None:
        if collection.aggregate is None:
            self.expected.setdefault(id_, version)

    async def _pin_shared(self, collection: Collection[Any], keys: Mapping[str, object]) -> None:
        """The version comes before the records, so that one added in between is a conflict."""
        with suppress(KeyError):  # The read spans several aggregates, as only browsing does.
            known = {**keys, "in_project": aggregate_suffix(self.project)}
            aggregate = collection.aggregate and collection.aggregate.format_map(known)
            if aggregate:
                await self.pin(aggregate)

    async def _fetch(
        self, collection: Collection[R], ids: Sequence[str]
    ) -> Sequence[tuple[str, R | None, int]]:
        return await self._reader.by_id(collection, ids)

    async def _select(
        self, collection: Collection[R], selection: Selection
    ) -> Sequence[tuple[str, R, int]]:
        return await self._reader.select(collection, selection)

    async def _version(self, aggregate: str) -> int:
        return await self._reader.version(aggregate)
