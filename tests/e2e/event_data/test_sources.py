"""Inputs by reference, through each interface."""

import io

import polars as pl
import pytest

import troth
from tests.e2e import live
from tests.e2e.event_data.shop import declare, events_of
from tests.tour import in_this_process
from tests.unit.timeline.scenarios import SCHEMA
from troth_contracts.errors import TrothError


def test_a_folder_of_events_is_the_snapshot_that_its_upload_is(client, stack, lake, monkeypatch):
    events = events_of("lake")
    for at, part in enumerate(events.iter_slices(300)):
        part.write_parquet(content := io.BytesIO())
        lake.objects[f"lake/open/visits/{at}.parquet"] = content.getvalue()
    for name, value in stack.environment("steward").items():
        monkeypatch.setenv(name, value)
    columns = [word for column in SCHEMA for word in (f"--{column}", column)]
    code, output = in_this_process(["snapshot", "add", "s3://lake/open/visits/", *columns])
    assert code == 0, output
    again = client.add_snapshot(events, **{column: column for column in SCHEMA})
    assert (again.name, again.events) == ("visits", events.height)


def test_a_table_and_its_scores_are_copied_and_never_read_again(client, lake):
    protocol = declare(client, "copied", labels=[{"name": "gone", "task": "binary"}])
    rows = pl.DataFrame({"who": [f"copied-{n}" for n in range(40)], "gone": [0, 1] * 20})
    rows = rows.with_columns(risk=pl.int_range(40) / 40)
    lake.objects["lake/open/rows.csv"] = rows.write_csv().encode()
    lake.objects["lake/open/risks/1.csv"] = rows[:20].write_csv().encode()
    lake.objects["lake/open/risks/2.csv"] = rows[20:].write_csv().encode()
    dataset = client.add_dataset("s3://lake/open/rows.csv", protocol=protocol, entity="who")
    halves = [f"gs://lake/open/risks/{half}.csv" for half in (1, 2)]
    scores = client.add_scores(halves, client.add_model("copied", dataset), column="risk")
    assert (dataset.name, scores.counts["answered"]) == ("rows", 40)
    lake.requests.clear()
    assert client.rows(dataset, "test").height == 40
    assert not lake.requests


def test_a_studys_batch_is_copied_too(client, lake):
    study, rows = live.start(client), live.population(20)
    lake.objects["lake/open/today.csv"] = live.predictions(rows).write_csv().encode()
    assert client.add_predictions(study, "s3://lake/open/today.csv", entity="customer").added == 20


def test_only_a_steward_copies_and_only_what_their_project_may_read(stack, author, lake):
    lake.objects["lake/open/a.csv"] = lake.objects["lake/closed/a.csv"] = b"x\n1\n"
    lake.requests.clear()
    with pytest.raises(TrothError, match="steward"):
        author.upload("s3://lake/open/a.csv")
    stack.add_project("next-door")
    with troth.Client(stack.url, stack.tokens["next-door/steward"]) as neighbour:
        with pytest.raises(TrothError, match="source_not_allowed"):
            neighbour.upload("s3://lake/open/a.csv")
        with pytest.raises(TrothError, match="invalid_source"):
            neighbour.upload(["s3://lake/open/a.csv", __file__])
    urls = ["s3://lake/open/a.csv", "s3://lake/closed/a.csv"]
    answer = stack.http("steward").post("/v1/files/copies", json={"urls": urls})
    assert (answer.status_code, answer.json()["reason"]) == (403, "source_not_allowed")
    assert not lake.requests
