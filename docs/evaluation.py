"""The references for those who judge models: terms, reports, metrics, and each module's rules."""

import ast
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

from fields import describe_nested

from troth_contracts.columns import DatasetColumns, ReadOptions, ScoreColumns
from troth_contracts.definitions import ProtocolDefinition
from troth_contracts.gate import GatePolicy, GateResult
from troth_contracts.labels import Label
from troth_contracts.local_runs import LocalRunConfig
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.report import Report
from troth_metrics.catalog import METRICS, PRIMARY_METRIC, Metric
from troth_metrics.scored import Task

LIBS = Path(__file__).parents[1] / "libs"
_RESTS_ON = {
    "each_class": "each class",
    "positives": "the positives",
    "negatives": "the negatives",
}


def _module_rules(title: str, *patterns: str) -> Iterator[str]:
    """The docstring of each module that says more than what the module is."""
    yield f"## {title}"
    for path in (path for pattern in patterns for path in sorted(LIBS.glob(f"*/{pattern}"))):
        text = ast.get_docstring(ast.parse(path.read_text(encoding="utf-8"))) or ""
        if "\n\n" in text:
            name = path.parent.name if path.stem == "__init__" else path.stem
            yield f"### {name.replace('_', ' ').capitalize()}"
            yield text
            yield f"[Source](../../libs/{path.relative_to(LIBS).as_posix()})"


def protocol() -> Iterator[str]:
    yield "# The fields of a protocol and a label"
    yield from describe_nested(ProtocolTerms, Label)


def report() -> Iterator[str]:
    yield "# The fields of a report"
    elsewhere = {ProtocolTerms: "protocol.md", Label: "protocol.md"}
    yield from describe_nested(Report, inputs=False, elsewhere=elsewhere)


def definitions() -> Iterator[str]:
    yield "# The fields of a local run and a definition"
    yield from describe_nested(LocalRunConfig, ProtocolDefinition)


def gate() -> Iterator[str]:
    yield "# The gate's fields and rules"
    yield from describe_nested(GatePolicy, GateResult)
    yield from _module_rules("Rules", "troth/gate/*.py")


def files() -> Iterator[str]:
    yield "# How files are read"
    yield from describe_nested(ReadOptions, DatasetColumns, ScoreColumns)
    yield from _module_rules("Formats", "troth_tables/read/*.py")
    yield from _module_rules("Values", "troth_tables/bind/*.py", "troth_judging/thresholds.py")
    yield from _module_rules("Outputs", "troth_tables/export.py", "troth_tables/fingerprints.py")
    yield from _module_rules("In a comparison", "troth/local/compare/*.py")


def methods() -> Iterator[str]:
    yield "# Methods"
    yield from _module_rules("Intervals", "troth_stats/intervals/*.py")
    yield from _module_rules("Resampling and looks", "troth_stats/*.py", "troth_stats/kernel/*.py")
    yield from _module_rules("Safeguards", "troth_judging/safeguards/*.py")
    yield from _module_rules("Readiness", "troth_judging/readiness/*.py")
    yield from _module_rules("Overlap", "troth_tables/overlap/*.py")


def _traits(metric: Metric, task: Task) -> Iterator[str]:
    if metric.name == PRIMARY_METRIC[task]:
        yield "It is the task's primary metric."
    if metric.is_signed:
        yield "Nearer to 0 is better."
    elif metric.objective:
        yield f"{'Higher' if metric.objective == 'maximize' else 'Lower'} is better."
    if metric.needs_probabilities_for(task):
        yield "It needs probabilities."
    if metric.at_threshold and task == "binary":
        yield "It is taken at the threshold."
    if task in ("binary", "multiclass") and metric.rests_on in _RESTS_ON:
        yield f"`min_class_units` applies to {_RESTS_ON[metric.rests_on]}."
    if metric.classical:
        yield f"It also takes the method {' or '.join(f'`{it}`' for it in metric.classical)}."


def metrics() -> Iterator[str]:
    yield "# Metrics"
    families = {metric.template: metric for metric in METRICS.values()}
    for task in get_args(Task):
        yield f"## {task.capitalize()}"
        for metric in families.values():
            if task in metric.tasks:
                yield f"### `{metric.template}`"
                yield inspect.cleandoc(metric.meaning)
                yield " ".join(_traits(metric, task)) or "The label says which way is better."
    yield from _module_rules("Scores", "troth_metrics/probabilities.py")


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    f"{page.__name__}.md": page
    for page in (protocol, report, definitions, gate, files, methods, metrics)
}
