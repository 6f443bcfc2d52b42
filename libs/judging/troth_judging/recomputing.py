"""The verifier's half: measure and conclude again, and list where the report differs."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from troth_contracts.report import Report, Standing
from troth_judging.inputs import Scorers
from troth_judging.measuring import measure
from troth_judging.verdict import conclude
from troth_ledger.canonical import fingerprint


def recompute(report: Report, targets: pl.DataFrame, scorers: Scorers) -> list[str]:
    """Standing and readiness are taken as given: they rest on the ledger and the train split."""
    verdict, basis = report.verdict, report.evaluation_basis
    measurement = measure(
        report.terms,
        report.labels,
        targets,
        scorers,
        verdict.recompute.seed,
        split=basis.split,
        safeguards=report.safeguards,
        readiness=report.readiness,
    )
    standing = Standing(**{name: getattr(verdict, name) for name in Standing.model_fields})
    basis = basis.model_copy(update={"protocol_fingerprint": fingerprint(report.terms.document())})
    again = conclude(report.terms, report.labels, measurement, standing, basis).document()
    # Another release may have the same version of the method.
    again["verdict"]["recompute"] |= {"engine": verdict.recompute.engine}
    return disagreements(report.document(), again)


def disagreements(expected: dict[str, Any], found: dict[str, Any]) -> list[str]:
    """Counts and words must be equal, and other numbers within 1e-12 relative or 1e-15 absolute."""
    return list(_differences("report", expected, found))


def _differences(path: str, expected: Any, found: Any) -> Iterable[str]:
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in sorted(expected.keys() | found.keys()):
            yield from _differences(f"{path}.{key}", expected.get(key), found.get(key))
    elif isinstance(expected, list) and isinstance(found, list):
        if len(expected) != len(found):
            yield f"{path} has {len(expected)} items, and recomputing gives {len(found)}"
        for index, pair in enumerate(zip(expected, found, strict=False)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif not _agree(expected, found):
        yield f"{path} is {expected!r}, and recomputing gives {found!r}"


def _agree(expected: Any, found: Any) -> bool:
    kinds = {type(expected), type(found)}
    if kinds in ({float}, {float, int}):
        return math.isclose(expected, found, rel_tol=1e-12, abs_tol=1e-15)
    return len(kinds) == 1 and bool(expected == found)
