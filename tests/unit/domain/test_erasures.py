from datetime import UTC, datetime

import pytest

from tests.unit.domain import commands as the
from troth_contracts.datasets import DatasetRecord
from troth_contracts.erasures import ErasureRecorded
from troth_contracts.event_data import SnapshotRecord
from troth_contracts.ledger import MAX_ENTRY_BYTES
from troth_domain.collections import Stamp
from troth_domain.erasures import MAX_TOUCHED, erasures_fingerprint, evolve, in_force
from troth_ledger.canonical import canonical, content_id, fingerprint

EVENTS = SnapshotRecord.model_construct(snapshot_id=content_id("snp", 1), position=1)


def record_of(event):
    return evolve(None, event, Stamp("", 1, datetime.now(UTC), "ann", ""))


def dataset(ready, snapshot_id=None):
    id_ = content_id("dst", ready)
    return DatasetRecord.model_construct(
        dataset_id=id_, ready_position=ready, snapshot_id=snapshot_id
    )


OLD, BUILT, LATER = dataset(2), dataset(3, EVENTS.snapshot_id), dataset(11)
BUILT_LATER, BUILDING = dataset(12, EVENTS.snapshot_id), dataset(None, EVENTS.snapshot_id)
TABLES = [EVENTS, OLD, BUILT, LATER, BUILT_LATER, BUILDING]


@pytest.mark.parametrize(
    ("only", "touched", "expected"),
    [
        ([], [], [LATER, BUILT_LATER, BUILDING]),
        ([], [EVENTS, OLD], [EVENTS, OLD, LATER, BUILT_LATER, BUILDING]),
        ([OLD.dataset_id], [OLD], [OLD]),
        ([EVENTS.snapshot_id], [EVENTS, BUILT], [EVENTS, BUILT, BUILT_LATER, BUILDING]),
    ],
)
def test_an_erasure_bears_on_what_it_touched_and_what_came_later(only, touched, expected):
    erasure = record_of(the.erasure(only=only, touched=touched, checked_through=10))
    assert [table for table in TABLES if in_force([erasure], [table])] == expected


def test_an_erasure_of_0_1_0_stays_in_every_jobs_id():
    digest = fingerprint("keys")
    old = record_of(ErasureRecorded(erasure_id=content_id("ers", digest), count=1, digest=digest))
    assert in_force([old], []) == in_force([old], [OLD]) == {digest: digest}
    assert old.status == "excluded"
    hashed = old.model_copy(update={"hashed_list": fingerprint("hashes")})
    assert erasures_fingerprint(in_force([hashed], [])) == fingerprint([digest])
    assert the.erasure().erasure_id == old.erasure_id


def test_more_touched_tables_than_an_entry_can_list_are_all_under_it():
    tables = [dataset(position) for position in range(2 * MAX_TOUCHED, 0, -1)]
    only = [table.dataset_id for table in tables[:200]]
    assert (
        len(canonical(the.erasure(only=only, touched=tables).document())) < MAX_ENTRY_BYTES - 2048
    )
    erasure = record_of(the.erasure(touched=tables, checked_through=10**6))
    assert all(in_force([erasure], [table]) for table in tables)
