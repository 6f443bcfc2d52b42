"""The gate's four operations: files in, the pure rules, files and records out.

`results` is a file, folder or glob, a pandas, Polars or Arrow table, or what `read_results` gives.
Where a server is configured each operation is recorded there first, unless `record` is false.
"""

import shlex
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

from troth.gate import store
from troth.gate.baseline import Baseline
from troth.gate.junit_names import named_for
from troth.gate.pass_at_k import with_pass_at_k
from troth.gate.promotion import next_baseline
from troth.gate.provenance import provenance_of
from troth.gate.reading import only, paths_in, read_results
from troth.gate.results import CASE, VALUE, Results, examples
from troth.gate.rules import judge
from troth.optional_server import is_configured
from troth_contracts.config_files import as_model
from troth_contracts.errors import FailedPrecondition
from troth_contracts.gate import GatePolicy, GateResult, Provenance, Reset
from troth_tables.read.options import Options

File = str | PathLike[str]
Policy = GatePolicy | Mapping[str, Any] | File


class ResultsSource(TypedDict, total=False):
    """How the results are read."""

    case: str
    by: str | None
    model: str | None
    value: str | None
    where: Mapping[str, str] | None
    options: Options | None


@dataclass(frozen=True)
class Written:
    baseline: Baseline
    notes: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return self.baseline.digest

    def document(self) -> dict[str, Any]:
        header = self.baseline.header.document()
        return {"baseline_digest": self.digest, **header, "notes": list(self.notes)}


def compare(
    results: Any,
    *,
    baseline: File,
    suite: str,
    dataset_version: str,
    policy: Policy,
    provenance: Provenance | None = None,
    run_url: str | None = None,
    record: bool = True,
    **source: Unpack[ResultsSource],
) -> GateResult:
    """Judge `results` against the `baseline` file of this `suite` and `dataset_version`.

    `policy` is a YAML file, a dict or a `GatePolicy`. `provenance` says what produced the run, and
    `run_url` where it ran. With `record`, the result also goes on the ledger, if a server is
    configured. `source` holds the arguments of `read_results`.

    >>> place = {"baseline": "base.json", "suite": "support", "dataset_version": "3"}
    >>> troth.gate.compare("change.csv", **place, policy="policy.yaml").overall
    """
    place = _place(results, baseline, suite, dataset_version, source)
    with ThreadPoolExecutor(1) as pool:  # Polars reads the baseline while Python reads the rest.
        loading = pool.submit(place.baseline)
        rules = as_model(policy, GatePolicy)
        try:
            run = _read(results, place, source)
        finally:
            standing = loading.result()  # A refusal of the baseline comes first.
    run = named_for(run, standing.cases[CASE].to_list()) if run.tests else run
    run = with_pass_at_k(run, rules.metrics)
    result = judge(run, standing, rules, provenance_of(run, provenance))
    if record and is_configured():
        from troth.gate import recording

        recording.record_result(result, run_url)
    return result


def bootstrap(
    results: Any,
    *,
    baseline: File,
    suite: str,
    dataset_version: str,
    metrics: Collection[str] = (),
    quarantine: Collection[str] = (),
    provenance: Provenance | None = None,
    record: bool = True,
    **source: Unpack[ResultsSource],
) -> Written:
    """Write a suite's first `baseline`, of every column of numbers in `results` or just `metrics`.

    The cases in `quarantine` are never compared. `suite`, `dataset_version`, `provenance`, `record`
    and `source` are as in `compare`.

    >>> troth.gate.bootstrap("main.csv", baseline="base.json", suite="qa", dataset_version="3")
    """
    place = _place(results, baseline, suite, dataset_version, source)
    place.refuse_if_taken()
    run = _read(results, place, source)
    run = _chosen(run, metrics, None)
    return _write(run, None, place, provenance, record, quarantined=quarantine)


def promote(
    results: Any,
    *,
    baseline: File,
    suite: str,
    dataset_version: str,
    reset: Reset | None = None,
    metrics: Collection[str] = (),
    quarantine: Collection[str] = (),
    release: Collection[str] = (),
    policy: Policy | None = None,
    provenance: Provenance | None = None,
    record: bool = True,
    **source: Unpack[ResultsSource],
) -> Written:
    """Add `results` to the `baseline`'s promoted runs. The old file is kept as NAME.previous.json.

    Only a `reset` forgets the promoted runs, drops cases or metrics, or changes the dataset.
    `release` ends cases' quarantine. Of a `policy`, only the quarantine is used: those cases may be
    absent from the results. `suite`, `dataset_version`, `metrics`, `quarantine`, `provenance`,
    `record` and `source` are as in `bootstrap`.

    >>> troth.gate.promote("change.csv", baseline="base.json", suite="qa", dataset_version="3")
    """
    excused = as_model(policy, GatePolicy).quarantined if policy else ()
    place = _place(results, baseline, suite, dataset_version, source)
    before = place.any_baseline() if reset else place.baseline()
    run = _read(results, place, source)
    run = named_for(run, before.cases[CASE], promoting=True) if run.tests and not reset else run
    run = _chosen(run, metrics, None if reset else before)
    kept = {*before.header.quarantined, *quarantine} - set(release)
    return _write(
        run, before, place, provenance, record, quarantined=kept, excused=excused, reset=reset
    )


def rollback(*, baseline: File, record: bool = True) -> Written:
    """Undo the last promotion. The baseline that it wrote is kept as NAME.rolled-back.json.

    `baseline` is its file, and `record` is as in `compare`.

    >>> troth.gate.rollback(baseline="base.json").digest
    """
    path = Path(baseline)
    previous = store.previous_baseline(path)
    if record and is_configured():
        from troth.gate import recording

        recording.record_baseline("rollback", previous)
    store.restore_previous(path, previous)
    return Written(previous)


def _place(
    results: Any, path: File, suite: str, version: str, source: ResultsSource
) -> store.Place:
    words = paths_in(results) or ["RESULTS"]
    if source.get("case", CASE) != CASE:
        words += ["--case", source["case"]]
    for option in ("by", "model", "value"):
        if given := source.get(option):
            words += [f"--{option}", str(given)]
    for column, value in (source.get("where") or {}).items():
        words += ["--where", f"{column}={value}"]
    return store.Place(Path(path), suite.strip(), version.strip(), shlex.join(words))


def _read(results: Any, place: store.Place, source: ResultsSource) -> Results:
    run = read_results(results, **source)
    if others := sorted(set(run.stated.get("dataset_version", ())) - {place.dataset_version}):
        raise FailedPrecondition(
            "dataset",
            f"The results state dataset version {examples(others, len(others))}, not "
            f"{place.dataset_version!r}. Run the suite on that version, or give the right "
            "--dataset-version.",
        )
    return run


def _chosen(run: Results, metrics: Collection[str], before: Baseline | None) -> Results:
    run = with_pass_at_k(run, metrics or (before.header.metrics if before else ()))
    if metrics:
        return only(run, metrics)
    unwanted = [name for name in run.incidental if not (before and before.metric(name))]
    return replace(run, cases=run.cases.drop([VALUE + name for name in unwanted], strict=False))


def _write(
    run: Results,
    before: Baseline | None,
    place: store.Place,
    provenance: Provenance | None,
    record: bool,
    **choices: Any,
) -> Written:
    new = next_baseline(
        run,
        before,
        suite=place.suite,
        dataset_version=place.dataset_version,
        provenance=provenance_of(run, provenance),
        now=datetime.now(UTC),
        **choices,
    )
    if record and is_configured():
        from troth.gate import recording

        recording.record_baseline(
            "reset" if new.header.reset else "promote" if before else "bootstrap", new
        )
    store.replace_baseline(place.path, before, new)
    return Written(new, (*run.notes, *run.doubts))
