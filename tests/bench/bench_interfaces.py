"""What a user waits for: each command, with the Python calls and HTTP routes beneath it.

A command is timed as a whole process on small inputs, and inside this process, where it is its
Python calls with no start-up, on small and large ones.
"""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from itertools import chain
from pathlib import Path
from unittest import mock

import httpx
import psutil

from tests import tour
from tests.bench import workflows
from tests.bench.figure import Figure
from tests.bench.small_evaluations import cpu_seconds
from tests.object_store import object_store
from tests.stack import TROTH, running_stack

SMALL, LARGE = 1_000, 1_000_000
PATHS = json.loads((Path(__file__).parents[2] / "contracts/openapi.json").read_text())["paths"]
PATTERNS = {path: re.compile(re.sub(r"{\w+}", "[^/]+", path)) for path in PATHS}


def as_a_process(words):
    ran = subprocess.run([*TROTH, *words], capture_output=True, text=True)
    return ran.returncode, ran.stdout if ran.returncode == 0 else ran.stdout + ran.stderr


def timed_tour(size, run):
    """The lines, their seconds by the clock and of CPU, and those of each route's slowest call."""
    commands, routes, send = [], {}, httpx.Client.send

    def timed_send(client, request, **options):
        start = time.perf_counter()
        response = send(client, request, **options)
        path = request.url.path
        known = path if path in PATHS else next(p for p in PATHS if PATTERNS[p].fullmatch(path))
        route = f"{request.method} {known}" + "?wait" * ("wait" in request.url.params)
        routes[route] = max(routes.get(route, 0), time.perf_counter() - start)
        return response

    def timed_run(words):
        before, start = cpu_seconds(psutil.Process()), time.perf_counter()
        result = run(words)
        seconds, after = time.perf_counter() - start, cpu_seconds(psutil.Process())
        commands.append((seconds, sum(now - before.get(pid, 0) for pid, now in after.items())))
        return result

    with (
        tempfile.TemporaryDirectory() as name,
        contextlib.chdir(name),
        object_store() as lake,
        running_stack(Path(name) / "data", lake.environment | workflows.SOURCES) as stack,
        mock.patch.dict(os.environ, stack.environment()),
        mock.patch.object(httpx.Client, "send", timed_send),
    ):
        tour.write_inputs(size)
        workflows.write_inputs(size, lake)
        lines = list(tour.take(timed_run, stack.folder, chain(tour.SCRIPT, workflows.script())))
        read_everything(stack.http())
    return lines, commands, routes


def read_everything(http):
    """Each list, and its newest record."""
    for path in (path for path in PATHS if "get" in PATHS[path] and "{" not in path):
        answer = http.get(path)
        if answer.is_success and answer.text.startswith('{"items":[{'):
            newest = answer.json()["items"][0]
            for field in (field for field in newest if f"{path}/{{{field}}}" in PATHS):
                http.get(f"{path}/{newest[field]}").raise_for_status()


def run():
    lines, processes, _ = timed_tour(SMALL, as_a_process)
    _, large, large_routes = timed_tour(LARGE, tour.in_this_process)
    _, small, small_routes = timed_tour(SMALL, tour.in_this_process)
    for line, (whole, _), (few, _), (many, cpu) in zip(lines, processes, small, large, strict=True):
        note = f"in process: {few:.3f} s on {SMALL:,} rows, {many:.2f} s on {LARGE:,}"
        name = re.sub(r"_[0-9a-f]{32}", "_ID", line)[:48]
        yield Figure(f"troth {name}", whole, "s", note=f"{note} (CPU {cpu:.2f} s)")
    for route, seconds in sorted(small_routes.items()):
        note = f"{1000 * large_routes.get(route, float('nan')):,.0f} ms on {LARGE:,} rows"
        yield Figure(route, 1000 * seconds, "ms", note=note)
