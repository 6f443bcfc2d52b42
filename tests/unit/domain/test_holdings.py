"""The definition of what is needed knows every field, and keeps a blob whenever in doubt."""

from datetime import UTC, datetime, timedelta
from itertools import chain
from types import SimpleNamespace

import pytest

from tests.formats.samples import frozen_entries, sample_data
from tests.unit.domain.memory import EVERYTHING
from troth_contracts.erasures import BlobReplaced
from troth_contracts.events import UnreadableEvent, event_classes
from troth_contracts.files import FileRemoved, FileUsed, StoredTable
from troth_domain import files
from troth_domain.blob_fields import USES, Use, digest_fields, is_contract, parts_of
from troth_domain.collections import Stamp
from troth_domain.commands import Caller
from troth_domain.holdings import Holdings

COLLECTIONS = set(chain(*EVERYTHING.by_kind.values()))
A, B = (f"sha256:{digit * 64}" for digit in "ab")
NOW, CALLER = datetime(2026, 1, 9, tzinfo=UTC), Caller("ann", "author")


def fields_with_digests(models):
    found, seen, models = set(), {StoredTable}, list(models)
    for model in models:
        if model not in seen:
            seen.add(model)
            found |= set(filter(None, digest_fields(model).values()))
            annotations = (field.annotation for field in model.model_fields.values())
            models += filter(is_contract, parts_of(annotations))
    return found


def test_every_field_of_an_event_that_can_name_a_blob_is_known():
    assert fields_with_digests(event_classes().values()) == USES.keys(), "Add it to USES."
    assert set(digest_fields(StoredTable)) == {"fingerprint", "blob", "erased"}


def test_a_record_names_only_blobs_that_its_events_did():
    records = [it.model for it in COLLECTIONS]
    names = {key.partition(".")[2] for key in fields_with_digests(records)}
    under_other_names = {"answers", "erased_files", "hashed_list", "fingerprint", "gaps"}
    assert names - {key.partition(".")[2] for key in USES} == {
        "protocol_digest",
        *under_other_names,
    }


def test_every_record_with_a_table_follows_its_replacements():
    for each in COLLECTIONS:
        uses = {USES.get(key) for key in fields_with_digests([each.model])}
        if Use.TABLE in uses:
            assert BlobReplaced in each.events, f"Make {each.name} `rewritable`."


def after(*events):
    holdings = Holdings()
    for position, event in enumerate(events, 1):
        kind, data = event if isinstance(event, tuple) else (event.kind, event.document())
        holdings.apply(SimpleNamespace(type=f"troth.{kind}.v1", data=data, position=position))
    return holdings


def held(holdings):
    return {holding.blob for holding in holdings.held.values()}


def test_the_upload_of_a_dataset_is_needed_only_by_its_file_and_a_snapshots_by_the_snapshot():
    holdings = Holdings()
    for entry in frozen_entries():
        holdings.apply(entry)
    uses = {(it.blob, it.use) for it in holdings.held.values()}
    uploaded = next(e.data["file_digest"] for e in frozen_entries() if "file_digest" in e.data)
    assert {use for blob, use in uses if blob == uploaded} == {Use.UPLOAD}
    assert (sample_data("snapshot.pinned")["file_digests"][0], Use.PINNED) in uses


def test_an_unknown_field_keeps_its_blob_and_an_unknown_entry_stops_all_deleting():
    assert A in held(after(("label.declared", sample_data("label.declared", later={"x": [A]}))))
    with pytest.raises(UnreadableEvent):
        after(("label.illustrated", {"picture": A}))


def test_bytes_are_released_only_by_everyone_who_holds_them():
    ours, theirs = (files.uploaded(Caller("ann", "author", it), "f", A, 1) for it in ("a", "b"))
    removed = [FileRemoved(file_id=it.file_id, digest=A, status="erased") for it in (ours, theirs)]
    assert held(after(ours, theirs, removed[0])) == {A}
    assert held(after(ours, theirs, *removed)) == set()
    assert held(after(ours, theirs, *removed, ours)) == {A}


def test_a_replacement_releases_one_records_blob():
    data = sample_data("scores.sealed")
    other, table = data | {"scores_id": f"scr_{'0' * 32}"}, StoredTable(fingerprint=A, blob=B)
    replaced = BlobReplaced(
        replacement_id=f"rpl_{'0' * 32}",
        record_id=data["scores_id"],
        blob=data["blob"],
        table=table,
    )
    assert held(after(("scores.sealed", data), replaced)) == {B}
    both = after(("scores.sealed", data), ("scores.sealed", other), replaced)
    assert held(both) == {B, data["blob"]}


def test_a_use_puts_off_expiry_and_an_upload_undoes_it():
    def then(file, events, days):
        for event in events:
            file = files.evolve(file, event, Stamp("", 1, NOW + timedelta(days), "ann", ""))
        return file

    event = files.uploaded(CALLER, "f", A, 1)
    file = then(None, [event], 0)
    assert files.use(files.UseFile(CALLER, NOW - timedelta(hours=1)), file) == []
    used = files.use(files.UseFile(CALLER, NOW + timedelta(5)), file)
    assert used == [FileUsed(file_id=event.file_id)]
    removed = FileRemoved(file_id=event.file_id, digest=A, status="expired")
    expire = files.RemoveFile(CALLER, removed, NOW + timedelta(1))
    assert files.remove(expire, then(file, used, 5)) == []
    file = then(file, files.remove(expire, file), 8)
    with pytest.raises(Exception, match="file_expired"):
        files.check_bindable(file, CALLER)
    assert (
        then(file, files.upload(files.UploadFile(CALLER, NOW, event), file), 9).status == "stored"
    )
