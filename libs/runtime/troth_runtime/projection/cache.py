"""What a process has read or written of one state of its projection, so that it asks only once."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from troth_domain.collections import Collection, R

STATE = "cursor.xmin::text || cursor.entry_hash"
"""SQL that names what a projection holds. Each write and rebuild writes the cursor's row anew."""
MOST_RECORDS = 100
"""A longer list or batch is not kept."""
_MOST_BYTES = 4 << 20
_ENTRY_BYTES = 200


def parse_record(collection: Collection[R], body: str) -> R:
    """A replica of a newer release may have stored fields that this one does not know."""
    return collection.model.model_validate_json(body, extra="ignore")


class Known:
    """Records, versions and lists, all just as they are stored in one state."""

    def __init__(self, state: str | None) -> None:
        self.state = state
        self.size = 0
        self.versions: dict[str, int] = {}
        self._records: dict[tuple[str, str], Any] = {}
        """Each is JSON until it is first wanted."""
        self._lists: dict[str, dict[Hashable, Sequence[str]]] = {}

    def record(self, collection: Collection[R], id_: str) -> R | None:
        found = self._records.get(key := (collection.name, id_))
        if isinstance(found, str):
            found = self._records[key] = parse_record(collection, found)
        return found

    def listed(self, kind: str, selection: Hashable) -> Sequence[str] | None:
        return self._lists.get(kind, {}).get(selection)

    def add_record(self, kind: str, id_: str, body: str) -> None:
        if (kind, id_) not in self._records:
            self._records[kind, id_] = body
            self.size += len(body) + _ENTRY_BYTES

    def add_versions(self, versions: Mapping[str, int]) -> None:
        self.versions.update(versions)
        self.size += _ENTRY_BYTES * len(versions)

    def add_list(self, kind: str, selection: Hashable, ids: Sequence[str]) -> None:
        self._lists.setdefault(kind, {})[selection] = ids
        self.size += len(repr(selection)) + _ENTRY_BYTES

    def change(self, kind: str, id_: str, body: str) -> None:
        self._lists.pop(kind, None)
        self._records.pop((kind, id_), None)
        self.add_record(kind, id_, body)


class RecordCache:
    """It never answers from an older state than one that this process has seen.

    A decision reads a version before the records that it covers, and relies on that order. So every
    statement also returns the state that it ran in, and any other state empties the cache.
    """

    def __init__(self) -> None:
        self.known = Known(None)

    def saw(self, state: str, began: tuple[Known, str | None]) -> Known:
        """Where to keep what a query found in `state`. `began` is `mark()` from before it ran."""
        known, state_then = began
        if state == self.known.state and self.known.size <= _MOST_BYTES:
            # A query that began before the cache was last emptied may be older than what did that.
            return known if known is self.known else Known(state)
        # A query that this process's own write has overtaken tells nothing new.
        if known is not self.known or state != state_then or state == self.known.state:
            self.known = Known(state)
        return Known(state)

    def mark(self) -> tuple[Known, str | None]:
        return self.known, self.known.state

    def wrote(
        self,
        known: Known,
        before: str,
        after: str,
        versions: Mapping[str, int],
        records: Iterable[Sequence[str]] | None,
    ) -> None:
        """This process applied a batch. `known` is from before it ran. `records` has the kind, id
        and JSON of each that changed, or is None if they were too many."""
        followed = known is self.known and known.state == before
        if not followed or records is None or known.size > _MOST_BYTES:
            self.known = Known(after)
            return
        known.state = after
        known.add_versions(versions)
        for kind, id_, body in records:
            known.change(kind, id_, body)
