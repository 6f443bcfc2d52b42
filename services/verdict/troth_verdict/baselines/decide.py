"""The events that a report from a gate stands for. Pure. Ids come from content."""

from troth_contracts.gate_records import (
    BaselineRecorded,
    BaselineRequest,
    BypassDeclared,
    GateCompared,
    GateResultRequest,
    LocalRunRecorded,
    LocalRunRequest,
    QuarantinedCases,
    QuarantineDeclared,
)
from troth_ledger.canonical import canonical, content_id, fingerprint_bytes

Request = BaselineRequest | GateResultRequest


def quarantine_blob(request: Request) -> bytes:
    return canonical(QuarantinedCases(cases=tuple(sorted(set(request.quarantined)))).document())


def quarantine_declared(request: Request) -> QuarantineDeclared | None:
    if not request.quarantined:
        return None
    digest = fingerprint_bytes(quarantine_blob(request))
    return QuarantineDeclared(
        quarantine_id=content_id("qrn", [request.suite, digest]),
        suite=request.suite,
        cases=len(set(request.quarantined)),
        cases_digest=digest,
    )


def bypass_declared(request: GateResultRequest) -> BypassDeclared | None:
    if not request.bypass:
        return None
    fields = request.bypass.document() | {"suite": request.suite}
    return BypassDeclared(**fields, bypass_id=content_id("byp", fields))


def _without_cases(request: Request) -> dict[str, object]:
    quarantine = quarantine_declared(request)
    fields = request.model_dump(mode="json", exclude_none=True, exclude={"quarantined", "bypass"})
    return fields | ({"quarantine_id": quarantine.quarantine_id} if quarantine else {})


def baseline_recorded(request: BaselineRequest) -> BaselineRecorded:
    fields = _without_cases(request)
    return BaselineRecorded.model_validate(fields | {"baseline_id": content_id("bsl", fields)})


def gate_compared(request: GateResultRequest) -> GateCompared:
    bypass = bypass_declared(request)
    fields = _without_cases(request) | ({"bypass_id": bypass.bypass_id} if bypass else {})
    return GateCompared.model_validate(fields | {"result_id": content_id("gat", fields)})


def run_recorded(request: LocalRunRequest) -> LocalRunRecorded:
    fields = request.document()
    return LocalRunRecorded(**fields, run_id=content_id("run", fields))
