"""A batch of predictions, beside `scores add` of the same file and as a study fills."""

import os
import tempfile
import time
from pathlib import Path
from statistics import median
from uuid import uuid4

import troth
from tests.bench.figure import Figure
from tests.e2e import live
from tests.stack import running_stack

ONLY_BY_NAME = True
BATCHES = int(os.environ.get("BENCH_BATCHES", "10000"))


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def scores_add(client, protocol, rows, file):
    """As the command does: one upload, and a score set for each scorer."""
    labels = {protocol.terms.labels[0]: "churned"}
    dataset = client.add_dataset(rows, name=uuid4().hex, entity="customer", labels=labels)
    model = client.add_model("gbdt", dataset)
    client.outlook(dataset)  # Waits for the overlap index, which would compete for the processor.
    start = time.perf_counter()
    uploaded = client.upload(file)
    client.add_scores(uploaded, model, column="gbdt")
    client.add_scores(uploaded, protocol.terms.comparator_ids[0], column="current", dataset=dataset)
    took = time.perf_counter() - start
    client.outlook(dataset)
    return took


def beside_scores_add(client, folder, size, batches):
    """Both index their rows after they have answered, and neither is timed for that."""
    protocol = live.declare(client, max_units=20 * size, looks=10)
    study, file, ours, theirs = live.start(client, protocol), folder / "today.csv", [], []
    for _ in range(batches):
        rows = live.population(size)
        live.predictions(rows).write_csv(file)
        ours.append(seconds(client.add_predictions, study, file, entity="customer"))
        client.add_predictions(study, live.predictions(rows[:1]))  # Waits for its index.
        theirs.append(scores_add(client, protocol, rows, file))
    batch, peer = median(ours[1:]), median(theirs[1:])
    note = f"{1000 * batch:,.0f} ms against {1000 * peer:,.0f} ms"
    return Figure(f"a batch of {size:,} rows", batch / peer, "x scores add", at_most=2, note=note)


def as_it_fills(client, folder, size=20):
    """Each figure is the median of the eleven batches around it. They follow each other at once,
    so each waits for the indexing of the one before."""
    count = BATCHES + 5
    study, file, took = live.start(client, max_units=count * size, looks=10), folder / "day.csv", []
    for rows in live.predictions(live.population(count * size)).iter_slices(size):
        rows.write_csv(file)
        took.append(seconds(client.add_predictions, study, file, entity="customer"))
    assert client.study(study).rows == count * size
    early, late = median(took[4:15]), median(took[-11:])
    note = f"{1000 * late:.1f} ms against {1000 * early:.1f} ms"
    return Figure(f"batch {BATCHES:,}", late / early, "x the 10th", at_most=2, note=note)


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (
            running_stack(folder / "stack") as stack,
            troth.Client(stack.url, stack.token) as client,
        ):
            for size, batches in ((100, 12), (10_000, 8), (300_000, 4)):
                yield beside_scores_add(client, folder, size, batches)
            yield as_it_fills(client, folder)
