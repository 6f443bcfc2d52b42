"""`troth run`: a table under a definition, from the config to the files and the ledger."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from troth.local.compare.table import LABEL, NOT_REGISTERED
from troth.local.receipts import seal_receipt
from troth.local.run.audit import audit
from troth.local.run.cells import Cells, count_cells
from troth.local.run.quality import REFERENCE, Facts, assess, supported_value
from troth.local.run.release import release
from troth.local.run.rows import Rows, bind_rows
from troth.local.run.setup import RunSetup, set_up_run
from troth.optional_server import is_configured, server
from troth.saving import refuse_overwriting, save
from troth_contracts.config_files import as_model
from troth_contracts.errors import FailedPrecondition
from troth_contracts.evidence import Evidence, Measurement
from troth_contracts.gate_records import LocalRunRequest
from troth_contracts.local_runs import LocalReport, LocalRunConfig, ReleasePolicy, RunOutcome
from troth_contracts.quality import QualityResult
from troth_contracts.report import Basis, Report
from troth_domain.definitions.catalog import identity
from troth_judging.measuring import measure_aligned
from troth_judging.scores import check_answers
from troth_judging.thresholds import check_threshold, threshold_fits
from troth_judging.verdict import conclude
from troth_ledger.canonical import fingerprint
from troth_ledger.keyring import read_keyring
from troth_metrics.catalog import METRICS
from troth_reports.local_run import run_html, run_markdown
from troth_tables.read.reader import read_table


def run(
    config: LocalRunConfig | Mapping[str, Any] | str | PathLike[str],
    *,
    protocol: str | PathLike[str] | None = None,
    record: bool = True,
    independent: bool = False,
) -> LocalReport:
    """Judge a private table under a versioned definition, with no server.

    `config` is a YAML file or a mapping, and only the outputs that it names are written. `protocol`
    names the definition, if the config does not. `record` applies if a server is configured.
    `independent` says that the rows are unrelated, although an unbound id column repeats.

    >>> troth.run("run.yaml", protocol="troth://generic/binary@1.0.0").overall
    """
    file = Path(config) if isinstance(config, str | PathLike) else None
    folder = file.parent if file else Path()
    setup = set_up_run(config := as_model(config, LocalRunConfig), folder, protocol)
    outputs = {name: folder / path for name, path in config.outputs.document().items()}
    key = config.release and config.release.signing_key
    inputs = [folder / path for path in (config.table, config.protocol, key) if path]
    refuse_overwriting(outputs.values(), [file, Path(protocol) if protocol else None, *inputs])
    signer = read_keyring(folder / key).signers[0] if key else None

    table = read_table(folder / config.table, options=config)
    rows = bind_rows(
        table,
        config.columns,
        setup.label,
        setup.as_written,
        setup.definition.table,
        independent=independent or config.independent,
    )
    report = _judge(_without_uncut_diagnostics(setup, rows), rows)

    for name, write in (("json", _as_json), ("markdown", run_markdown), ("html", run_html)):
        if name in outputs:
            save(outputs[name], write(report).encode())
    if record and is_configured():
        _record(setup, report, count_cells(rows, bool(setup.label.classes)))
    if config.release:
        cells = count_cells(rows, bool(setup.label.classes))
        receipt = release(report, cells, config.release, setup.perturbation)
        save(outputs["receipt"], seal_receipt(receipt, signer, protocol=report.protocol))
    return report


def _as_json(report: LocalReport) -> str:
    return json.dumps(report.document(), indent=2) + "\n"


def _without_uncut_diagnostics(setup: RunSetup, rows: Rows) -> RunSetup:
    """Logits or points have a ranking, but no accuracy at a threshold that is on another scale."""
    if setup.label.task != "binary":
        return setup
    if all(
        scorer in (setup.terms.thresholds or {})
        or threshold_fits(setup.terms.threshold, scores.to_series().drop_nulls().to_numpy())
        for scorer, scores in rows.scores.items()
    ):
        return setup
    primary = setup.definition.primary_metric
    kept = tuple(it for it in setup.terms.metrics if it == primary or not METRICS[it].at_threshold)
    return replace(setup, terms=setup.terms.model_copy(update={"metrics": kept}))


def _judge(setup: RunSetup, rows: Rows) -> LocalReport:
    definition, labels = setup.definition, {LABEL: setup.label}
    for scorer, scores in rows.scores.items():
        check_answers(setup.terms, labels, rows.aligned, scorer, scores)
        check_threshold(setup.terms, labels, scorer, scores)
    compared = REFERENCE in rows.scores
    seed = definition.method.seed
    measurement = measure_aligned(setup.terms, labels, rows.aligned, seed, curves=compared)
    units, weight = rows.units.n_unique(), setup.config.columns.weight
    facts = Facts(
        metric=definition.primary_metric,
        objective=setup.label.objective
        or METRICS[definition.primary_metric].objective
        or "maximize",
        evidence=measurement.evidence,
        units=units,
        complete_units=units - rows.units.filter(~rows.complete()).n_unique(),
    )
    quality = assess(setup.quality, facts) if setup.quality else None
    comparison = _comparison(setup, measurement, rows) if compared else None
    return LocalReport(
        name=setup.config.name,
        overall=_overall(facts, quality, comparison),
        protocol=identity(definition),
        definition=definition,
        dataset_fingerprint=rows.fingerprint,
        entity_column=setup.config.columns.entity,
        weighted_by="column" if weight else "entity" if setup.terms.weighting == "entity" else None,
        weight_column=weight,
        evidence=measurement.evidence,
        comparison=comparison,
        quality=quality,
        audit=audit(rows),
    )


def _comparison(setup: RunSetup, measurement: Measurement, rows: Rows) -> Report:
    """The verdict on the primary metric. The diagnostic ones are left out, and cannot decide."""
    metric = setup.definition.primary_metric
    terms = setup.terms.model_copy(update={"metrics": (metric,), "slices": ()})
    evidence = measurement.evidence
    paired = tuple(row for row in evidence.comparisons if row.metric == metric)
    primary = Evidence(
        level=evidence.level,
        support=evidence.support,
        metrics=tuple(row for row in evidence.metrics if row.metric == metric),
        comparisons=paired,
    )
    return conclude(
        terms,
        {LABEL: setup.label},
        measurement.model_copy(update={"evidence": primary, "family": paired}),
        NOT_REGISTERED,
        Basis(
            protocol_fingerprint=fingerprint(terms.document()),
            dataset_fingerprint=rows.fingerprint,
            entity_column=setup.config.columns.entity,
            weight_column=setup.config.columns.weight,
            names={REFERENCE: "the reference"},
        ),
    )


def _overall(facts: Facts, quality: QualityResult | None, comparison: Report | None) -> RunOutcome:
    """The quality policy decides. Without one the comparison does, and without that nothing."""
    if quality:
        return quality.result
    if comparison:
        overall = comparison.verdict.overall
        return "investigate" if overall == "incomplete" else overall
    known = supported_value(facts.estimate(facts.evidence.metrics)) is not None
    return "measured" if known else "investigate"


def _record(setup: RunSetup, report: LocalReport, cells: Cells) -> None:
    """Every reader sees the ledger, so it gets no figure that a receipt could not show."""
    figures = {}
    with suppress(FailedPrecondition):
        policy = (setup.config.release or ReleasePolicy()).model_copy(update={"slices": {}})
        if not setup.perturbation:
            figures = release(report, cells, policy, None).model_dump(include={"units", "metrics"})
    request = LocalRunRequest(
        name=report.name,
        protocol=report.protocol,
        overall=report.overall,
        weighted_by=report.weighted_by,
        report_fingerprint=fingerprint(report.document()),
        occurred_at=datetime.now(UTC),
        **figures,
    )
    with server() as client:
        client.record_local_run(request)
