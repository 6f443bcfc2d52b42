"""Prints the CPU seconds of each of some 1,000-row evaluations, over all of a stack's processes.

Any release's Python runs this file, on a stack of its own release.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import troth


@contextmanager
def running():
    """A client of `troth up`, and its process."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "troth", "up", "--data", folder, "--port", "0"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **quiet) as up:
            try:
                while not (written := Path(folder, "connection.json")).exists():
                    assert up.poll() is None, "The stack did not start."
                    time.sleep(0.1)
                found = json.loads(written.read_bytes())
                with troth.Client(found["url"], found["token"]) as client:
                    yield client, psutil.Process(up.pid)
            finally:
                up.terminate()


def cpu_seconds(root):
    """By process, to the nanosecond, where psutil gives hundredths."""
    seconds = {}
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error, OSError):
            # The clock of a process has this number, as in clock_getcpuclockid(3).
            seconds[process.pid] = time.clock_gettime((~process.pid << 3) | 2)
    return seconds


def prepared(client, protocol, seed):
    random = np.random.default_rng(seed)
    left = random.random(1000) < 0.4
    rows = pl.DataFrame({"customer": [f"{seed}-{n:04}" for n in range(1000)], "left": left * 1})
    rows = rows.with_columns(
        new=2 * left + random.normal(size=1000), old=left + random.normal(size=1000)
    )
    file = client.upload(rows)
    dataset = client.add_dataset(file, name=f"rows {seed}", entity="customer", protocol=protocol)
    model = client.add_model(f"model {seed}", dataset)
    client.add_scores(file, model, column="new")
    client.add_scores(file, "old", column="old", dataset=dataset)
    return model


def main(count):
    terms = {"name": "small", "provenance": "fixture", "metrics": ["auc"], "comparators": ["old"]}
    terms["labels"] = [{"name": "left", "task": "binary"}]
    with running() as (client, root):
        protocol = client.declare(terms)
        models, used = [prepared(client, protocol, seed) for seed in range(count)], []
        for model in models:
            before = cpu_seconds(root)
            assert client.evaluate(model, protocol).report.verdict.confirmatory
            used.append(sum(now - before.get(pid, 0) for pid, now in cpu_seconds(root).items()))
    print(json.dumps(used))


if __name__ == "__main__":
    main(int(sys.argv[1]))
