"""Inspect AI logs (`.eval` and `.json`) as results, with a metric for each scorer."""

import json
import math
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from troth.gate.results import CASE, STATED, VALUE, Results
from troth_contracts.errors import InvalidArgument, TooLarge, TrothError

# Inspect compresses with Zstandard, which `zipfile` reads from Python 3.14.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

MAX_MEMBER_BYTES = 2**30
# Inspect's own reading of a grade: correct, incorrect, partial, no answer.
_GRADES = {"C": 1.0, "I": 0.0, "P": 0.5, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ZstdError, NotImplementedError, RecursionError),
    *(AttributeError, KeyError, TypeError, ValueError),
)


def read_archive(path: Path) -> Results:
    """Only the summaries are read: the transcripts beside them can run to gigabytes."""
    try:
        with zipfile.ZipFile(path) as archive:

            def member(name: str) -> Any:
                if archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
                    raise TooLarge(
                        "inspect_log_too_large",
                        f"{name} in {path} is over 1 GiB. Export the scores as a table.",
                    )
                return json.loads(archive.read(name))

            log = member("header.json") | {"samples": member("summaries.json")}
            if "reductions.json" in archive.namelist():
                log["reductions"] = member("reductions.json")
        return _results(log, path)
    except _DAMAGE as error:
        raise _unreadable(path, error) from error


def read_json_log(path: Path) -> Results:
    try:
        return _results(json.loads(path.read_bytes()), path)
    except _DAMAGE as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception) -> TrothError:
    return InvalidArgument(
        "inspect_log_unreadable",
        f"{path} is not a finished Inspect AI log ({type(error).__name__}: {error}). "
        "Let the eval end, or run it again.",
    )


def _results(log: Mapping[str, Any], path: Path) -> Results:
    task = log["eval"]
    epochs = task.get("config", {}).get("epochs") or 1
    # A sample that was retried is logged again, and the later entry stands.
    samples = {(str(s["id"]), s.get("epoch", 1)): s for s in log.get("samples") or ()}
    planned = map(str, task.get("dataset", {}).get("sample_ids") or ())
    cases = list(dict.fromkeys([*planned, *(case for case, _ in samples)]))
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    unreadable: dict[str, TrothError] = {}
    for (case, _), sample in samples.items():
        for scorer, score in (sample.get("scores") or {}).items():
            for metric, value in _named(scorer, score["value"]):
                try:
                    if (number := _number(value)) is not None:
                        scores[metric][case].append(number)
                except (TypeError, ValueError):
                    unreadable[metric] = InvalidArgument(
                        "not_a_number",
                        f"{path}: sample {case!r} has {str(value)[:80]!r} for {metric!r}. "
                        "Have the scorer give a number, or C, I, P or N.",
                    )
    reduced = _reduced(log, set(scores) - set(unreadable)) if epochs > 1 else {}
    columns = {
        VALUE + metric: [
            # With an epoch unscored, the rest would be a different and easier measurement.
            reduced.get((metric, case), sum(values) / len(values))
            if len(values := by_case.get(case, [])) >= epochs
            else None
            for case in cases
        ]
        for metric, by_case in scores.items()
        if metric not in unreadable
    }
    frame = pl.DataFrame(
        {CASE: cases, **columns}, {CASE: pl.String, **dict.fromkeys(columns, pl.Float64)}
    )
    said = {"model": task.get("model"), **(task.get("metadata") or {})}
    stated = {name: (str(said[name]),) for name in STATED if said.get(name) is not None}
    return Results(frame, stated, unreadable, notes=tuple(_notes(log, frame)))


def _named(scorer: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((f"{scorer}.{key}", inner) for key, inner in value.items())
    else:
        yield scorer, value


def _number(value: Any) -> float | None:
    """None for a sample that was not scored, which Inspect writes as null or NaN."""
    if value is None:
        return None
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    return None if math.isnan(number := float(value)) else number


def _reduced(log: Mapping[str, Any], metrics: set[str]) -> dict[tuple[str, str], float]:
    """Each sample's epochs as Inspect combined them, under the task's first reducer."""
    return {
        (metric, str(sample["sample_id"])): number
        for reduction in reversed(log.get("reductions") or ())
        for sample in reduction["samples"]
        for metric, value in _named(reduction["scorer"], sample["value"])
        if metric in metrics and (number := _number(value)) is not None
    }


def _notes(log: Mapping[str, Any], frame: pl.DataFrame) -> Iterator[str]:
    if log.get("status") != "success":
        yield f"The Inspect log's status is {log.get('status')}."
    if log.get("invalidated"):
        yield "The Inspect log has invalidated samples."
    if frame.width == 1:
        yield f"None of the log's {len(frame):,} samples is scored: run `inspect score` on it."
    for column in frame.drop(CASE):
        if unscored := column.null_count():
            metric = column.name.removeprefix(VALUE)
            yield f"{unscored:,} of {len(frame):,} samples are unscored by {metric}."
