"""Log a verdict and its receipt to an MLflow run. It needs the `mlflow` extra."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from troth.client.jobs import succeeded
from troth.client.names import Ref
from troth.on_record import on_record
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.report import Report
from troth_ledger.canonical import canonical, fingerprint
from troth_reports.verdict.html import report_html
from troth_reports.verdict.naming import name_of

if TYPE_CHECKING:
    from troth import Client

_LONGEST_PART = 60


def log_verdict(client: "Client", evaluation: Ref, run_id: str | None = None) -> str:
    """Log an `evaluation`'s verdict and receipt to MLflow, and return the run's id.

    `client` fetches the receipt. The run is `run_id`, or else the active one. The tags are written
    last, so a run that has them has the receipt too. They are only a copy: what proves the verdict
    is the artifact `troth/REPORT_ID/receipt.json`, beside report.json and report.html.

    The tags are `troth.overall`, `troth.confirmatory`, and the ids and fingerprints of the report
    and the protocol. The metrics are `model`, `reference`, `improvement`, `ci_lower` and
    `ci_upper`, under `troth/LABEL/METRIC/REFERENCE/`.

    >>> troth.mlflow.log_verdict(client, client.evaluate("gbdt"))
    """
    try:
        import mlflow
        from mlflow.entities import Metric, RunTag
    except ImportError:
        raise FailedPrecondition(
            "mlflow_missing", "MLflow is not installed. Install Troth with its `mlflow` extra."
        ) from None
    if not (run_id := run_id or ((run := mlflow.active_run()) and run.info.run_id)):
        raise InvalidArgument("run_required", "Start an MLflow run, or give a `run_id`.")
    job = succeeded(client.evaluation(evaluation, wait=True))
    assert job.report is not None
    report, verdict = job.report, job.report.verdict

    tracking = mlflow.MlflowClient()
    with TemporaryDirectory() as folder:
        client.receipt(job, Path(folder, "receipt.json"))
        Path(folder, "report.json").write_bytes(canonical(report.document()))
        page = report_html(report, on_record(client, job))
        Path(folder, "report.html").write_bytes(page.encode())
        tracking.log_artifacts(run_id, folder, f"troth/{job.report_id}")
    now = round(time.time() * 1000)
    tags = {
        "overall": verdict.overall,
        "confirmatory": str(verdict.confirmatory).lower(),
        "report_id": job.report_id,
        "report_fingerprint": job.report_fingerprint,
        "protocol_id": job.protocol_id,
        "protocol_fingerprint": verdict.protocol_fingerprint,
        "model_id": job.model_id,
    }
    # MlflowClient splits a long list into batches that the server takes.
    metrics = [Metric(key, value, now, 0) for key, value in _figures(report)]
    tracking.log_batch(run_id, metrics=metrics, synchronous=True)
    as_tags = [RunTag(f"troth.{key}", value) for key, value in tags.items()]
    tracking.log_batch(run_id, tags=as_tags, synchronous=True)
    return str(run_id)


def _figures(report: Report) -> Iterator[tuple[str, float]]:
    for criterion in report.verdict.criteria:
        label, arm = report.labels[criterion.label].name, name_of(report, criterion.arm)
        parts = filter(None, (label, criterion.metric.replace("@", "_at_"), criterion.slice, arm))
        stem = "/".join(["troth", *map(_key_part, parts)])
        lower, upper = criterion.ci or (None, None)
        figures = {
            "model": criterion.model,
            "reference": criterion.reference,
            "improvement": criterion.improvement,
            "gap": criterion.difference if criterion.gap else None,
            "ci_lower": lower,
            "ci_upper": upper,
        }
        yield from ((f"{stem}/{name}", it) for name, it in figures.items() if it is not None)


def _key_part(name: str) -> str:
    """MLflow's keys are paths of few characters. Names that lose any still stay distinct."""
    kept = re.sub(r"[^\w -]", "_", name, flags=re.ASCII)[: _LONGEST_PART - 9]
    return name if kept == name else f"{kept}_{fingerprint(name)[-8:]}"
