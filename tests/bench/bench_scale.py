"""From Parquet files on a real S3 server to a backtest, by the commands that a user types.

It runs 10,000,000 events and then 100,000,000, each on a new installation. SCALE_EVENTS sets the
larger number. The larger needs about 15 GB of temporary disk.
"""

import json
import os
import secrets
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import numpy as np
import obstore
import polars as pl
import psutil
from obstore.store import from_url

from tests.bench.backtest_job import HORIZON, START, TYPES
from tests.bench.figure import Figure
from tests.deploy.tools import run as run_tool
from tests.deploy.tools import started
from tests.stack import TROTH, answers, plain_environment, running_stack
from troth_stack.process import LOOPBACK, free_port

ONLY_BY_NAME = True
EVENTS_IN_A_FILE, EVENTS_OF_AN_ENTITY = 1_000_000, 100
PROTOCOL = {
    "name": "scale",
    "provenance": "fixture",
    "labels": [
        {"name": "churn", "task": "binary", "rule": {"kind": "absence", "horizon_days": HORIZON}}
    ],
    "metrics": ["auc"],
    "arms": ["linear", "recency"],
}
COMMANDS = {
    "taking in": "snapshot add s3://lake/events/ --entity entity --time time --type type "
    "--value value --timezone UTC",
    "building": "dataset build events --start 2025-03-01 --end 2025-09-01 --every quarter "
    "--test 0.3",
    "exporting": "dataset export events test.parquet --split test",
    "sealing": "scores add scores.parquet --dataset events --model rate=score",
    "backtesting": "backtest rate --every 14d --anyway",
}


def event_files(events):
    """A year of events in order of time, so that most entities are in every file."""
    draw, entities = np.random.default_rng(0), events // EVENTS_OF_AN_ENTITY
    keys = "customer-" + pl.Series(draw.permutation(entities)).cast(pl.String)
    edges = np.cumsum(draw.gamma(1, size=entities))
    files = events // EVENTS_IN_A_FILE
    for file in range(files):
        shares = (file + np.sort(draw.random(EVENTS_IN_A_FILE))) / files
        seconds = int(START.timestamp()) + (shares * 365 * 86_400).astype(np.int64)
        owners = np.searchsorted(edges, np.sort(draw.random(EVENTS_IN_A_FILE)) * edges[-1])
        columns = {
            "entity": keys.gather(draw.permutation(owners)),
            "time": pl.Series(10**6 * seconds).cast(pl.Datetime("us", "UTC")),
            "type": pl.Series(TYPES).gather(draw.integers(0, 3, EVENTS_IN_A_FILE)),
            "value": draw.integers(1, 100, EVENTS_IN_A_FILE).astype(float),
        }
        pl.DataFrame(columns).write_parquet(content := BytesIO(), compression_level=1)
        yield f"events/{file:03}.parquet", content.getvalue()


@contextmanager
def minio(folder):
    """Yields the variables of its owner. It has the buckets `lake` and `troth`."""
    address, password = f"{LOOPBACK}:{free_port()}", secrets.token_hex(16)
    url, arguments = f"http://{address}", ["server", folder / "s3", f"--address={address}"]
    settings = {"MINIO_ROOT_USER": "owner", "MINIO_ROOT_PASSWORD": password}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder)}
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"owner:{password}"]
    ready = f"{url}/minio/health/cluster"
    with started("minio", arguments, folder, lambda: answers(ready), settings) as server:
        for bucket in ("lake", "troth"):
            run_tool("curl", "--silent", "--fail", *signed, "-XPUT", f"{url}/{bucket}", env={})
        yield (
            server.pid,
            {
                "AWS_ENDPOINT": url,
                "AWS_ENDPOINT_URL": url,
                "AWS_ALLOW_HTTP": "true",
                "AWS_REGION": "us-east-1",
                "AWS_ACCESS_KEY_ID": "owner",
                "AWS_SECRET_ACCESS_KEY": password,
            },
        )


class Meter(threading.Thread):
    """Samples every process that this one has started, but the S3 server. A page that several
    share counts once (PSS)."""

    def __init__(self, left_out):
        super().__init__(daemon=True)
        self.peak, self.done, self._left_out, self._cpu = 0, threading.Event(), left_out, {}

    @property
    def cpu_seconds(self):
        return sum(self._cpu.values())

    def sample(self):
        total = 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.pid != self._left_out:
                    self._cpu[process] = sum(process.cpu_times()[:2])
                    total += process.memory_full_info().pss
        self.peak = max(self.peak, total)

    def run(self):
        while not self.done.wait(0.2):
            self.sample()


def measured(events):
    """By step: its seconds, its CPU seconds and its peak memory."""
    with tempfile.TemporaryDirectory() as name, minio(folder := Path(name)) as (pid, keys):
        folder.chmod(0o755)
        config = {name.lower(): value for name, value in keys.items() if "_URL" not in name}
        lake = from_url(
            "s3://lake", client_options={"allow_http": config.pop("aws_allow_http")}, config=config
        )
        for key, content in event_files(events):
            obstore.put(lake, key, content)
        budget = {"banding_policy": {"alert_budget": events // EVENTS_OF_AN_ENTITY // 100}}
        (folder / "protocol.json").write_text(json.dumps(PROTOCOL | budget))
        places = {"TROTH_BLOB_URL": "s3://troth/blobs", "TROTH_SOURCES": '{"*": ["s3://lake"]}'}
        with running_stack(folder / "troth", keys | places) as stack:

            def troth(words):
                environment = plain_environment() | stack.environment("steward")
                ran = subprocess.run(
                    [*TROTH, *words.split()], cwd=folder, env=environment, stdout=subprocess.PIPE
                )
                assert ran.returncode == 0, stack.log.read_text()[-3000:]

            troth("declare protocol.json")
            meter, steps = Meter(pid), {}
            meter.sample()
            meter.start()
            for step, words in COMMANDS.items():
                if step == "sealing":
                    score = pl.col("feature:silence_days") / (1 + pl.col("feature:events_90d"))
                    targets = pl.scan_parquet(folder / "test.parquet")
                    targets.select("target", score=score).sink_parquet(folder / "scores.parquet")
                began, cpu, meter.peak = time.perf_counter(), meter.cpu_seconds, 0
                troth(words)
                steps[step] = time.perf_counter() - began, meter.cpu_seconds - cpu, meter.peak
            meter.done.set()
            meter.join()
    return steps


def run():
    events, totals = int(os.environ.get("SCALE_EVENTS", 10**8)), []
    for size in (events // 10, events):
        steps = measured(size)
        for step, (seconds, cpu, peak) in steps.items() if size == events else ():
            yield Figure(step, seconds, "s", note=f"{cpu:.0f} s of CPU, {peak / 1e9:.1f} GB")
        seconds, cpu, peak = np.array([*steps.values()]).T
        totals.append(seconds.sum())
        yield Figure(f"{size:,} events", totals[-1], "s", note=f"{cpu.sum():.0f} s of CPU")
        yield Figure("their peak memory, all processes", peak.max() / 1e9, "GB", at_most=4)
    yield Figure("their time over the tenth's", totals[1] / totals[0], "times", at_most=12)
