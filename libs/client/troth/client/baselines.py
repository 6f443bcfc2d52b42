"""Baselines, gate results, bypasses, quarantines and local runs on the ledger, newest first."""

from troth.client.calls import Steps, call
from troth.client.steps import get, listed, post, segment
from troth_contracts.gate_records import (
    BaselineRecord,
    BaselineRequest,
    BypassRecord,
    GateResultRecord,
    GateResultRequest,
    LocalRunRecord,
    LocalRunRequest,
    QuarantinedCases,
    QuarantineRecord,
)

_ROOT = "/v1/baselines"


class BaselineCalls:
    @call
    def record_baseline(self, request: BaselineRequest) -> Steps[BaselineRecord]:
        return (yield from post(BaselineRecord, _ROOT, **request.document()))

    @call
    def record_gate_result(self, request: GateResultRequest) -> Steps[GateResultRecord]:
        return (yield from post(GateResultRecord, f"{_ROOT}/results", **request.document()))

    @call
    def record_local_run(self, request: LocalRunRequest) -> Steps[LocalRunRecord]:
        return (yield from post(LocalRunRecord, f"{_ROOT}/runs", **request.document()))

    @call
    def baselines(
        self,
        *,
        suite: str | None = None,
        action: str | None = None,
        baseline_digest: str | None = None,
        limit: int | None = None,
    ) -> Steps[list[BaselineRecord]]:
        filters = {"suite": suite, "action": action, "baseline_digest": baseline_digest}
        return (yield from listed(BaselineRecord, _ROOT, limit, **filters))

    @call
    def gate_results(
        self,
        *,
        suite: str | None = None,
        overall: str | None = None,
        baseline_digest: str | None = None,
        bypass_id: str | None = None,
        quarantine_id: str | None = None,
        limit: int | None = None,
    ) -> Steps[list[GateResultRecord]]:
        filters = {"suite": suite, "overall": overall, "baseline_digest": baseline_digest}
        filters |= {"bypass_id": bypass_id, "quarantine_id": quarantine_id}
        return (yield from listed(GateResultRecord, f"{_ROOT}/results", limit, **filters))

    @call
    def bypasses(
        self, *, suite: str | None = None, by: str | None = None, limit: int | None = None
    ) -> Steps[list[BypassRecord]]:
        return (yield from listed(BypassRecord, f"{_ROOT}/bypasses", limit, suite=suite, by=by))

    @call
    def quarantines(
        self, *, suite: str | None = None, limit: int | None = None
    ) -> Steps[list[QuarantineRecord]]:
        return (yield from listed(QuarantineRecord, f"{_ROOT}/quarantines", limit, suite=suite))

    @call
    def quarantined_cases(self, quarantine_id: str) -> Steps[tuple[str, ...]]:
        path = f"{_ROOT}/quarantines/{segment(quarantine_id)}/cases"
        return (yield from get(QuarantinedCases, path)).cases

    @call
    def local_runs(
        self,
        *,
        name: str | None = None,
        protocol_digest: str | None = None,
        overall: str | None = None,
        limit: int | None = None,
    ) -> Steps[list[LocalRunRecord]]:
        filters = {"name": name, "protocol_digest": protocol_digest, "overall": overall}
        return (yield from listed(LocalRunRecord, f"{_ROOT}/runs", limit, **filters))
