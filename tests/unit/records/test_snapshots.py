"""Taking in a snapshot gives the same table, however its files and its partitions are cut."""

import io
import random
import zipfile
from functools import partial

import numpy as np
import polars as pl
import pytest

from tests.unit.timeline.scenarios import COLUMNS, SCHEMA, day, scenario
from troth_contracts.errors import TrothError
from troth_contracts.event_data import SnapshotRequest
from troth_contracts.files import FileRecord
from troth_ledger.canonical import canonical, content_id
from troth_protocol_registry.snapshot_work import store_snapshot
from troth_records.partitions import load_table, partitions_of
from troth_runtime.blobs import Blobs
from troth_tables.fingerprints import table_fingerprint
from troth_timeline.backtest.censor_clock import EventTimes, censor_clock
from troth_timeline.instants import DAY, as_instants

EVENTS = pl.DataFrame(scenario(3, 60).events, schema=SCHEMA, orient="row")
SORTED = EVENTS.sort(EVENTS.columns)


@pytest.fixture
def blobs(tmp_path, monkeypatch):
    monkeypatch.setenv("TROTH_THREADS", "1")
    monkeypatch.setattr("troth_protocol_registry.snapshot_work.PIECE_BYTES", 100)
    monkeypatch.setattr("troth_tables.read.pieces.PIECE_BYTES", 2500)
    monkeypatch.setattr("troth_tables.read.pieces.PIECE_ROWS", 100)
    return Blobs(tmp_path.as_uri())


def parquet(rows):
    rows.write_parquet(content := io.BytesIO(), row_group_size=40)
    return content.getvalue()


def zipped(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


def pin(blobs, contents, partition_rows=50):
    stamp = {"audit_id": "a", "position": 1, "created_at": day(0), "actor": "me"}
    files = [
        FileRecord(
            file_id=content_id("fil", at), name="f", digest=blobs.put(it), size=len(it), **stamp
        )
        for at, it in enumerate(contents)
    ]
    request = SnapshotRequest(
        file_ids=[it.file_id for it in files], columns=COLUMNS, complete_through=day(200)
    )
    return store_snapshot(blobs, files, request, day(999), partition_rows)


def csv_parts():
    return {f"{at}.csv": it.write_csv() for at, it in enumerate(EVENTS.iter_slices(30))}


def by_type():
    groups = EVENTS.group_by(pl.col("type").fill_null("__HIVE_DEFAULT_PARTITION__"))
    return {f"type={kind}/0.parquet": parquet(it.drop("type")) for (kind,), it in groups}


FORMS = {
    "one text": lambda: [EVENTS.write_csv().encode()],
    "row groups": lambda: [parquet(EVENTS)],
    "several files": lambda: [parquet(EVENTS[::2]), EVENTS[1::2].write_csv().encode()],
    "parts": lambda: [zipped(csv_parts() | {"_SUCCESS": "", "z.csv": "entity,time,type,value"})],
    "hive folders": lambda: [zipped(by_type())],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("partition_rows", [60, 10**6])
def test_partitions_change_no_fingerprint(blobs, form, partition_rows):
    stored = pin(blobs, FORMS[form](), partition_rows)
    assert stored.table.fingerprint == table_fingerprint(SORTED)
    assert load_table(blobs, stored.table).equals(SORTED)
    late = (SORTED["time"] > day(200)).sum()
    assert stored[1:5] == (day(200), SORTED.height, SORTED["entity"].n_unique(), late)
    sizes = [it.load().height for it in partitions_of(blobs, stored.table)]
    assert max(sizes) < partition_rows + 20
    assert stored.table.partitions == (len(sizes) if partition_rows == 60 else None)


def test_a_list_of_partitions_holds_no_key_and_a_newer_one_is_refused(blobs):
    table = pin(blobs, [parquet(EVENTS.with_columns(entity="who-" + pl.col("entity")))]).table
    assert b"who-" not in blobs.get(table.blob)
    newer = blobs.put(canonical({"schema_version": 2, "partitions": []}))
    with pytest.raises(TrothError, match="newer_format"):
        load_table(blobs, table.model_copy(update={"blob": newer}))


def test_parts_that_are_read_apart_must_still_be_one_table(blobs):
    other = EVENTS.with_columns(extra=1).write_csv()
    with pytest.raises(TrothError, match=r"parts_differ.*'z\.csv'"):
        pin(blobs, [zipped(csv_parts() | {"z.csv": other})])


def test_a_bad_cell_in_a_later_row_group_is_named_by_its_row_in_the_file(blobs):
    blank = EVENTS.with_columns(pl.when(pl.int_range(pl.len()) != 249).then("entity"))
    with pytest.raises(TrothError, match=r"blank_key.*row 250"):
        pin(blobs, [parquet(blank)])
    with pytest.raises(TrothError, match="empty_table"):
        pin(blobs, [parquet(EVENTS), parquet(EVENTS.clear())])


def refused_literally(moments):
    moments, distinct = sorted(moments), sorted(set(moments))
    few = min(max(10, len(moments) // 100), max(1, len(moments) // 4))
    gaps = np.diff(distinct)
    return any(
        gap > 3 * DAY
        and distinct[at] >= moments[-few - 1]
        and gap > 5 * (np.quantile(gaps[max(0, at - 100) : at], 0.9) if at else 0)
        for at, gap in enumerate(gaps)
    )


def test_the_clock_of_thinned_times_is_that_of_all_of_them():
    outcomes = set()
    for seed in range(40):
        draw = random.Random(seed)
        days = np.cumsum([draw.choice([1, 2, 2, 9]) for _ in range(30)])
        moments = [
            int(at) * DAY + draw.randrange(DAY)
            for at in days
            for _ in range(draw.choice([1, 2, 3, 3, 150] if at < days[-3] else [1, 3, 9]))
        ]
        frames = (as_instants("time", np.array(moments[at::3])).to_frame() for at in range(3))
        times = sum(map(EventTimes.of, frames), EventTimes.of_none())
        clock = partial(censor_clock, times, now=day(0))
        outcomes.add(refused := refused_literally(moments))
        if refused:
            with pytest.raises(TrothError, match="snapshot_end_unclear"):
                clock()
        else:
            assert clock() == as_instants("time", np.array(moments)).max()
    assert outcomes == {True, False}
