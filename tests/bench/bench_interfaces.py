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
from pathlib import Path
from unittest import mock

import httpx

from tests import tour
from tests.bench.figure import Figure
from tests.stack import TROTH, running_stack

SMALL, LARGE = 1_000, 1_000_000
PATHS = json.loads((Path(__file__).parents[2] / "contracts/openapi.json").read_text())["paths"]
PATTERNS = {path: re.compile(re.sub(r"{\w+}", "[^/]+", path)) for path in PATHS}


def as_a_process(words):
    ran = subprocess.run([*TROTH, *words], capture_output=True, text=True)
    return ran.returncode, ran.stdout if ran.returncode == 0 else ran.stdout + ran.stderr


def timed_tour(size, run):
    """Seconds for each line of the tour, and for the slowest call of each route."""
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
        start = time.perf_counter()
        result = run(words)
        commands.append(time.perf_counter() - start)
        return result

    with (
        tempfile.TemporaryDirectory() as name,
        contextlib.chdir(name),
        running_stack(Path(name) / "data") as stack,
        mock.patch.dict(os.environ, stack.environment()),
        mock.patch.object(httpx.Client, "send", timed_send),
    ):
        tour.write_inputs(size)
        assert list(tour.take(timed_run, stack.folder)) == tour.SCRIPT
        read_everything(stack.http())
    return commands, routes


def read_everything(http):
    """Each list, and its newest record."""
    for path in (path for path in PATHS if "get" in PATHS[path] and "{" not in path):
        answer = http.get(path)
        if answer.is_success and answer.text.startswith('{"items":[{'):
            newest = answer.json()["items"][0]
            for field in (field for field in newest if f"{path}/{{{field}}}" in PATHS):
                http.get(f"{path}/{newest[field]}").raise_for_status()


def run():
    processes, _ = timed_tour(SMALL, as_a_process)
    large, large_routes = timed_tour(LARGE, tour.in_this_process)
    small, small_routes = timed_tour(SMALL, tour.in_this_process)
    for line, *seconds in zip(tour.SCRIPT, processes, small, large, strict=True):
        note = f"in process: {seconds[1]:.3f} s on {SMALL:,} rows, {seconds[2]:.2f} s on {LARGE:,}"
        yield Figure(f"troth {line[:48]}", seconds[0], "s", note=note)
    for route, seconds in sorted(small_routes.items()):
        note = f"{1000 * large_routes.get(route, float('nan')):,.0f} ms on {LARGE:,} rows"
        yield Figure(route, 1000 * seconds, "ms", note=note)
