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
        """Put a change of baseline on the ledger. `troth.gate` makes the `request`, and calls this.

        >>> client.record_baseline(request).position
        """
        return (yield from post(BaselineRecord, _ROOT, **request.document()))

    @call
    def record_gate_result(self, request: GateResultRequest) -> Steps[GateResultRecord]:
        """Put a gate's result on the ledger. `troth.gate` makes the `request`, and calls this.

        >>> client.record_gate_result(request).result_id
        """
        return (yield from post(GateResultRecord, f"{_ROOT}/results", **request.document()))

    @call
    def record_local_run(self, request: LocalRunRequest) -> Steps[LocalRunRecord]:
        """Put a local run on the ledger. `troth.run` makes the `request`, and calls this.

        >>> client.record_local_run(request).run_id
        """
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
        """Bootstraps, promotions, resets and rollbacks that match every filter, newest first.

        Filter by `suite`, by `action` (one of those four) or by `baseline_digest`.

        >>> client.baselines(suite="support", limit=1)
        """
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
        """Results of the gate that match every filter, newest first.

        Filter by `suite`, `overall`, `baseline_digest`, `bypass_id` or `quarantine_id`.

        >>> client.gate_results(suite="support", overall="fail")
        """
        filters = {"suite": suite, "overall": overall, "baseline_digest": baseline_digest}
        filters |= {"bypass_id": bypass_id, "quarantine_id": quarantine_id}
        return (yield from listed(GateResultRecord, f"{_ROOT}/results", limit, **filters))

    @call
    def bypasses(
        self, *, suite: str | None = None, by: str | None = None, limit: int | None = None
    ) -> Steps[list[BypassRecord]]:
        """Bypasses of the gate in `suite`, or in the name `by`, newest first.

        >>> client.bypasses(suite="support")
        """
        return (yield from listed(BypassRecord, f"{_ROOT}/bypasses", limit, suite=suite, by=by))

    @call
    def quarantines(
        self, *, suite: str | None = None, limit: int | None = None
    ) -> Steps[list[QuarantineRecord]]:
        """Sets of quarantined cases, of one `suite` or of all, newest first.

        >>> client.quarantines(suite="support")
        """
        return (yield from listed(QuarantineRecord, f"{_ROOT}/quarantines", limit, suite=suite))

    @call
    def quarantined_cases(self, quarantine_id: str) -> Steps[tuple[str, ...]]:
        """The names of the cases in the quarantine with this `quarantine_id`.

        >>> client.quarantined_cases(quarantine.quarantine_id)
        """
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
        """Recorded local runs that match every filter, newest first.

        Filter by `name`, `protocol_digest` or `overall`.

        >>> client.local_runs(name="churn", overall="pass")
        """
        filters = {"name": name, "protocol_digest": protocol_digest, "overall": overall}
        return (yield from listed(LocalRunRecord, f"{_ROOT}/runs", limit, **filters))
