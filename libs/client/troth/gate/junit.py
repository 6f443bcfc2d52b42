"""JUnit XML as results, with one metric: `passed`."""

from collections import defaultdict
from pathlib import Path
from xml.parsers import expat

import polars as pl

from troth.gate.results import CASE, STATED, VALUE, Results
from troth_contracts.errors import InvalidArgument, TooLarge

PASSED = VALUE + "passed"
MAX_DEPTH = 100
# GoogleTest and CTest put the outcome in a `status` or `result` attribute.
_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed"}
_FAILED = {"fail", "failed", "failure", "error"}


class _Report:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.open: list[tuple[str, str]] = []
        self.names: list[str] = []
        self.outcomes: list[float | None] = []
        self.stated: dict[str, set[str]] = defaultdict(set)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self.open and tag not in ("testsuites", "testsuite"):
            self.refuse(f"its root element is <{tag}>, not <testsuites> or <testsuite>")
        if len(self.open) >= MAX_DEPTH:
            raise TooLarge(
                "nested_too_deeply",
                f"{self.path} nests elements over {MAX_DEPTH} deep. Flatten it.",
            )
        in_case = bool(self.open) and self.open[-1][0] == "testcase"
        name = attributes.get("name", "")
        if tag == "testcase":
            self.add(name, attributes)
        elif in_case and tag in ("failure", "error"):
            self.outcomes[-1] = 0.0
        elif in_case and tag == "skipped" and self.outcomes[-1]:
            self.outcomes[-1] = None
        elif tag == "property" and name in STATED and attributes.get("value", "").strip():
            self.stated[name].add(attributes["value"].strip())
        self.open.append((tag, name))

    def add(self, name: str, attributes: dict[str, str]) -> None:
        if not name.strip():
            self.refuse(f"test case number {len(self.names) + 1} has no name")
        owner = attributes.get("classname") or self.open[-1][1]
        said = {attributes.get("status", "").lower(), attributes.get("result", "").lower()}
        self.names.append((f"{owner}::{name}" if owner else name).strip())
        self.outcomes.append(0.0 if said & _FAILED else None if said & _NOT_RUN else 1.0)

    def end(self, _: str) -> None:
        self.open.pop()

    def refuse(self, cause: str) -> None:
        raise InvalidArgument(
            "junit_unreadable",
            f"{self.path} is not a usable JUnit report: {cause}. Give the test runner's own file.",
        )


def read_junit(path: Path) -> Results:
    report = _Report(path)
    parser = expat.ParserCreate()
    parser.StartElementHandler = report.start
    parser.EndElementHandler = report.end
    parser.EntityDeclHandler = lambda *_: report.refuse("it declares XML entities")
    try:
        with path.open("rb") as file:
            parser.ParseFile(file)
    except (expat.ExpatError, ValueError, LookupError) as error:
        report.refuse(str(error))
    runs = pl.DataFrame(
        {CASE: report.names, PASSED: report.outcomes}, {CASE: pl.String, PASSED: pl.Float64}
    )
    # The worst of the outcomes that ran. Were a skip the worst, it would hide its namesakes.
    cases = runs.group_by(CASE).agg(pl.col(PASSED).min(), runs=pl.len())
    repeated = tuple(cases.filter(pl.col("runs") > 1)[CASE].sort())
    skipped, failed = runs[PASSED].null_count(), int((runs[PASSED] == 0).sum())
    note = (
        f"{len(runs):,} test runs ({len(runs) - skipped - failed:,} passed, {failed:,} failed, "
        f"{skipped:,} skipped) under {len(cases):,} names."
    )
    if repeated:
        note += f" {len(repeated):,} names repeat, and each takes its worst outcome."
    stated = {name: tuple(sorted(values)) for name, values in report.stated.items()}
    return Results(cases.drop("runs"), stated, repeated=repeated, notes=(note,))
