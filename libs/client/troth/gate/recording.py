"""What the gate tells a server. Of cases it sends counts, and the names of quarantined ones.

Events hold means, counts and provenance, and no case's name or value. Quarantined names go to
the blob store, where authors can read them. A bypass or a set of quarantined cases is recorded when
it is first seen. These list the records, as a route, a `troth baselines` command and a client's
call:

- `baseline.recorded`: `/v1/baselines`, `list`, `baselines()`.
- `gate.compared`: `/v1/baselines/results`, `results`, `gate_results()`. With `--bypass ID` or
  `--quarantine ID`, this is the history of one.
- `bypass.declared`: `/v1/baselines/bypasses`, `bypasses`, `bypasses()`.
- `quarantine.declared`: `/v1/baselines/quarantines`, `quarantines`, `quarantines()`. Its cases are
  at `{id}/cases`, `quarantined ID`, `quarantined_cases(id)`.
- `run.recorded`: `/v1/baselines/runs`, `runs`, `local_runs()`.
"""

from datetime import UTC, datetime

from troth.gate.baseline import Baseline
from troth.optional_server import server
from troth_contracts.gate import GateResult, MetricSummary
from troth_contracts.gate_records import (
    BaselineAction,
    BaselineRequest,
    GateResultRequest,
    MetricCounts,
)

_SHARED = {"suite", "dataset_version", "provenance", "quarantined"}


def record_baseline(action: BaselineAction, baseline: Baseline) -> None:
    with server() as client:
        client.record_baseline(_baseline_request(action, baseline))


def record_result(result: GateResult, run_url: str | None) -> None:
    with server() as client:
        client.record_gate_result(_result_request(result, run_url))


def _baseline_request(action: BaselineAction, baseline: Baseline) -> BaselineRequest:
    return BaselineRequest(
        **baseline.header.model_dump(include=_SHARED | {"metrics"}),
        action=action,
        reset=baseline.header.reset if action == "reset" else None,
        baseline_digest=baseline.digest,
        occurred_at=datetime.now(UTC),
    )


def _result_request(result: GateResult, run_url: str | None) -> GateResultRequest:
    own = {"overall", "baseline_digest", "bypass", "bypass_status"}
    return GateResultRequest(
        **result.model_dump(include=_SHARED | own),
        metrics=tuple(
            MetricCounts(
                **metric.model_dump(include=set(MetricSummary.model_fields)),
                regressed=len(metric.regressed_cases),
                missing=len(metric.missing_cases),
                new=len(metric.new_cases),
            )
            for metric in result.metrics
        ),
        run_url=run_url,
        occurred_at=datetime.now(UTC),
    )
