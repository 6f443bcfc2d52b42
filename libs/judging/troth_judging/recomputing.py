"""Recomputing a report from its sealed inputs, under the method that first judged it."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from troth_contracts.human_checks import HUMAN
from troth_contracts.report import Report, Standing
from troth_domain.attempts import terms_at_attempt
from troth_domain.methods import method_number
from troth_judging.human_subset import are_as_drawn
from troth_judging.inputs import Scorers, rows_of
from troth_judging.looks import take_look
from troth_judging.measuring import measure
from troth_judging.seen_targets import without_seen
from troth_judging.verdict import conclude
from troth_ledger.canonical import fingerprint

WORDING = frozenset({"detail", "calls", "engine"})
"""Fields that hold sentences, module paths or a release's name, which any release may reword."""


def recompute(report: Report, targets: pl.DataFrame, scorers: Scorers) -> list[str]:
    """Measure and conclude again, and list each figure, result or code that differs.

    `targets` is the sealed dataset, and `scorers` holds the sealed scores by scorer and then by
    run. The standing, the safeguards' statuses and the readiness checks are taken as given,
    because they rest on the ledger and on the train split.

        assert recompute(report, dataset, {"model": {"": new}, "linear": {"": old}}) == []
    """
    verdict, basis = report.verdict, report.evaluation_basis
    judged_by, declared = verdict.recompute.method_version, report.terms.method.version
    if declared and method_number(judged_by) < method_number(declared):
        return [
            f"report.verdict.recompute.method_version is {judged_by!r}, which is older than the "
            f"protocol's {declared!r}"
        ]
    key, marks = basis.human_check_key, scorers.get(HUMAN, {}).values()
    if key and not are_as_drawn(rows_of(targets, "test"), marks, key):
        return ["The units with human marks are not those that the ledger's key draws"]
    terms, seed = terms_at_attempt(report.terms, verdict.artifact_attempt), verdict.recompute.seed
    targets = without_seen(targets, basis.seen_targets)
    if looks := report.evidence.looks:
        _, measurement = take_look(
            terms, report.labels, targets, scorers, seed, look=len(looks), method_version=judged_by
        )
        if measurement is None:
            return [f"The study ended at look {len(looks)}, and on recomputing it goes on"]
        measurement = measurement.model_copy(update={"readiness": report.readiness})
    else:
        measurement = measure(
            terms,
            report.labels,
            targets,
            scorers,
            seed,
            split=basis.split,
            safeguards=report.safeguards,
            readiness=report.readiness,
            method_version=judged_by,
        )
    standing = Standing(**{name: getattr(verdict, name) for name in Standing.model_fields})
    basis = basis.model_copy(update={"protocol_fingerprint": fingerprint(report.terms.document())})
    again = conclude(report.terms, report.labels, measurement, standing, basis)
    return disagreements(report.document(), again.document())


def disagreements(expected: dict[str, Any], found: dict[str, Any]) -> list[str]:
    """Counts and codes must be equal, and other numbers within 1e-12 relative or 1e-15 absolute."""
    return list(_differences("report", expected, found))


def _differences(path: str, expected: Any, found: Any) -> Iterable[str]:
    if isinstance(expected, dict) and isinstance(found, dict):
        # A run may be named like a field, but a fingerprint is never wording.
        ignored = frozenset() if "scores_fingerprints" in path else WORDING
        for key in sorted((expected.keys() | found.keys()) - ignored):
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
