"""One request's reading of its project. Whatever it reads is checked before the page is sent."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Request, Response
from pydantic import BaseModel, Field, model_validator

from troth_audit.checked_rows import AlteredEntry, intact
from troth_audit.console import listing
from troth_audit.console.listing import END, EntryFilter, Listing
from troth_audit.console.proofs import prove_entries
from troth_audit.console.rendering import render
from troth_audit.context import CurrentAudit, CurrentQueries
from troth_contracts.errors import DataLoss, NotFound, Unavailable
from troth_contracts.events import UnreadableEvent, decode
from troth_contracts.ledger import Entry

Words = Annotated[str, Field(max_length=200)]

_NAMING = (
    *("protocol.declared", "model.registered", "dataset.built", "dataset.requested"),
    *("comparator.declared", "bundle.released", "study.started", "snapshot.pinned"),
)
_NAMED = ("protocol_id", "model_id", "dataset_id", "scorer_id", "bundle_id", "study_id")


class ListFilters(BaseModel, extra="ignore"):
    """Mail and chat programs add parameters of their own to a link."""

    before: int = Field(END, ge=1, le=END)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, form: dict[str, Any]) -> dict[str, Any]:
        tidied = {k: v.strip() if isinstance(v, str) else v for k, v in form.items()}
        return {name: value for name, value in tidied.items() if value != ""}


class Search(ListFilters):
    q: Words | None = None

    def among(self, kind: str) -> EntryFilter:
        return EntryFilter(type=kind, named=self.q, before=self.before)


class PageContext:
    """Reads entries for one page, decodes them, and remembers them for their proofs."""

    def __init__(self, request: Request, audit: CurrentAudit, queries: CurrentQueries) -> None:
        self.audit = audit
        self.queries = queries
        self.project: str = request.state.caller.project
        self._request = request
        self._to_name: set[str] = set()
        self._named: dict[str, Entry] | None = None
        self._read: dict[int, Entry] = {}
        self._unreadable: dict[int, UnreadableEvent] = {}

    def read(self, entry: Entry) -> Entry:
        """The entry with its data in the latest version. One that cannot be decoded has no data,
        and the page says so."""
        if isinstance(entry, AlteredEntry):
            # Its bytes may be those of another kind of event than the page asked for.
            self._read[entry.position] = msgspec.structs.replace(entry, data={})
        elif entry.position not in self._read:
            try:
                data = decode(entry.type, entry.data).document()
            except UnreadableEvent as error:
                data, self._unreadable[entry.position] = {}, error
            self._read[entry.position] = msgspec.structs.replace(entry, data=data)
        return self._read[entry.position]

    def read_listing(self, found: Listing) -> Listing:
        return replace(found, entries=[*map(self.read, found.entries)])

    async def newest(self, wanted: EntryFilter, limit: int = listing.PAGE) -> Listing:
        return self.read_listing(await listing.newest(self.queries, wanted, limit))

    async def latest_about(self, ids: Collection[str], *kinds: str) -> dict[str, Entry]:
        found = await listing.latest_about(self.queries, ids, kinds)
        return {id_: self.read(entry) for id_, entry in found.items()}

    async def latest_naming(self, ids: Collection[str], kind: str, field: str) -> dict[str, Entry]:
        found = await listing.latest_naming(self.queries, ids, kind, field)
        return {id_: self.read(entry) for id_, entry in found.items()}

    async def latest_with(self, values: Collection[str], kind: str, field: str) -> dict[str, Entry]:
        found = await listing.latest_with(self.queries, values, kind, field)
        return {value: self.read(entry) for value, entry in found.items()}

    def will_name(self, ids: Iterable[str]) -> None:
        """For ids that are in no top-level field of an entry that the page has read."""
        self._to_name.update(ids)

    async def named(self) -> dict[str, Entry]:
        """The entry that names each id on the page. Ask once all the rest has been read."""
        if self._named is None:
            read = self._read.values()
            self.will_name(str(e.data[key]) for e in read for key in _NAMED if key in e.data)
            found = await listing.latest_about(self.queries, self._to_name, _NAMING, first=True)
            self._named = {id_: self.read(entry) for id_, entry in found.items()}
        return self._named

    async def one(self, id_: str, *kinds: str) -> Entry:
        """The entry that a page is about, without which there is no page."""
        found = (await self.latest_about([id_], *kinds)).get(id_)
        if found is None:
            noun = kinds[0].partition(".")[0]
            raise NotFound("id_not_found", f"The ledger has no {noun} {id_}. Check the id.")
        intact(found)
        if error := self._unreadable.get(found.position):
            # During a rolling upgrade this is no damage, and must not raise that alarm.
            raise Unavailable("newer_event", error.detail) if error.from_newer_release else error
        return found

    async def require_intact(self) -> None:
        found = await prove_entries(self.audit, self._read.values())
        if found.obstacle:
            raise found.obstacle
        if failed := found.failed:
            raise DataLoss(
                "entry_altered",
                f"Entry {min(failed)} is not the one that the kept checkpoint covers, so what it "
                "points to is not shown. Restore the database from a backup.",
            )

    async def render(self, template: str, **values: Any) -> Response:
        named = await self.named()
        protocols = [id_ for id_, entry in named.items() if "terms" in entry.data]
        withdrawn = await self.latest_about(protocols, "protocol.withdrawn")
        check = await prove_entries(self.audit, self._read.values())
        if check.failed:
            await self.audit.scanner.look_at(min(check.failed))
        return render(
            self._request,
            template,
            named={id_: entry.data for id_, entry in named.items()},
            withdrawn=withdrawn.keys(),
            check=check,
            unreadable=self._unreadable,
            damage=await self.audit.scanner.damage(),
            alarm=self.audit.guard.alarm,
            **values,
        )


CurrentPage = Annotated[PageContext, Depends()]
