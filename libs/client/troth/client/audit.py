"""The ledger, its proofs and receipts."""

import json
import tempfile
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from troth.client.calls import Compute, Request, Steps, call
from troth.client.evaluations import EvaluationCalls
from troth.client.names import Ref, id_filters, id_of, matches, only, resolve
from troth.client.steps import get, listed, parse, post, segment
from troth.client.studies import StudyCalls
from troth.installation import require_polars
from troth.saving import save
from troth_contracts.audit import (
    Attempt,
    AuditEvent,
    AuditPage,
    ConsistencyProof,
    InclusionProof,
    Receipt,
    Restored,
    SubjectState,
)
from troth_contracts.console import SignInLink
from troth_contracts.declarations import ProtocolRecord
from troth_contracts.errors import FailedPrecondition
from troth_contracts.studies import StudyRecord

if TYPE_CHECKING:
    from troth.auditing.trust import Keys
    from troth_ledger.checkpoints import Checkpoint

File = str | PathLike[str]


class AuditCalls:
    url: str

    @call
    def console_link(self) -> Steps[str]:
        """A link that signs one browser in to the console with this client's token, once.

        >>> print(client.console_link())
        """
        return self.url + (yield from post(SignInLink, "/console/links")).path

    @call
    def audit_events(
        self,
        *,
        type: str | None = None,
        actor: str | None = None,
        subject: str | None = None,
        mentions: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        after: int = 0,
        limit: int | None = None,
    ) -> Steps[list[AuditEvent]]:
        """The events that match every filter, oldest first.

        `type` is a kind of event, and `actor` whoever caused it. `subject` is the id that an event
        is about, and `mentions` an id anywhere in it. `since` and `until` are inclusive times, and
        `after` is a position.

        >>> client.audit_events(type="verdict.issued", since="2026-03-01T00:00:00Z")
        """
        about = {"type": type, "actor": actor, "subject": subject, "mentions": mentions}
        span = {"since": since, "until": until, "after": after}
        return (yield from listed(AuditEvent, "/v1/audit/events", limit, **about, **span))

    @call
    def audit_event(self, id_or_position: str | int) -> Steps[AuditEvent]:
        """One event, by its `id_or_position` on the ledger.

        >>> client.audit_event(protocol.position).actor
        """
        return (yield from get(AuditEvent, f"/v1/audit/events/{segment(str(id_or_position))}"))

    @call
    def audit_head(self) -> Steps[int]:
        """The position of the ledger's last event.

        >>> after = client.audit_head()
        """
        page = yield from get(AuditPage[AuditEvent], "/v1/audit/events", after=2**53)
        return page.head

    @call
    def audit_tail(
        self, /, after: int, *, wait: float = 20, **filters: str | None
    ) -> Steps[tuple[list[AuditEvent], int]]:
        """The next events, as soon as there are any, and the `after` for the call that follows.

        It returns none after `wait` seconds. `filters` are those of `audit_events`.

        >>> events, after = client.audit_tail(after, type="verdict.issued")
        """
        page = yield from get(
            AuditPage[AuditEvent], "/v1/audit/events", after=after, wait=wait, limit=500, **filters
        )
        return page.items, int(page.next_cursor or max(after, page.head))

    @call
    def timeline(self, protocol: Ref) -> Steps[list[AuditEvent]]:
        """A protocol's whole story. Any other record's id works too.

        >>> [event.type for event in client.timeline("churn")]
        """
        id_ = yield from resolve("protocols", protocol)
        return (yield from listed(AuditEvent, f"/v1/audit/timeline/{id_}"))

    @call
    def lineage(self, report: Ref) -> Steps[list[AuditEvent]]:
        """All that a `report` rests on. A model stands for its latest report.

        >>> events = client.lineage("gbdt")
        """
        id_ = yield from _report_id(self, report)
        return (yield from listed(AuditEvent, f"/v1/audit/lineage/{id_}"))

    @call
    def attempts(
        self,
        *,
        protocol: Ref | None = None,
        model: Ref | None = None,
        dataset: Ref | None = None,
        kind: str | None = None,
        status: str | None = None,
        limit: int | None = None,
    ) -> Steps[list[Attempt]]:
        """Every launch of a job that matches every filter, failures included.

        `kind` is such as evaluation or trial, and `status` such as failed.

        >>> client.attempts(protocol="churn", status="failed")
        """
        ids = yield from id_filters(protocol=protocol, model=model, dataset=dataset)
        filters = {"kind": kind, "status": status, **ids}
        return (yield from listed(Attempt, "/v1/audit/attempts", limit, **filters))

    @call
    def state_at(
        self,
        position: int | None = None,
        *,
        subject: str | None = None,
        kind: str | None = None,
        limit: int | None = None,
    ) -> Steps[list[SubjectState]]:
        """Each record as it stood at `position`, by default the ledger's last.

        `subject` is one record's id, and `kind` is such as protocol or dataset.

        >>> client.state_at(120, kind="protocol")
        """
        at = (yield from AuditCalls.audit_head(self)) if position is None else position
        filters = {"at": at, "subject": subject, "kind": kind}
        return (yield from listed(SubjectState, "/v1/audit/state", limit, **filters))

    @call
    def checkpoint(self) -> Steps[str]:
        """The ledger's signed size and root. Kept elsewhere, it exposes any later rewrite.

        >>> Path("kept.checkpoint").write_text(client.checkpoint(), "utf-8")
        """
        return (yield Request("GET", "/v1/audit/checkpoint")).text

    @call
    def ledger_keys(self) -> Steps[list[str]]:
        """Every verifier key, newest first.

        >>> troth.verify("receipt.json", key=client.ledger_keys())
        """
        return (yield Request("GET", "/v1/audit/keys")).text.split()

    @call
    def inclusion_proof(self, position: int, size: int | None = None) -> Steps[InclusionProof]:
        """The hashes that put the entry at `position` in the tree of `size` entries.

        The size is by default the ledger's.

        >>> client.inclusion_proof(protocol.position).hashes
        """
        path = "/v1/audit/proofs/inclusion"
        return (yield from get(InclusionProof, path, position=position, size=size))

    @call
    def consistency_proof(self, first: int, second: int | None = None) -> Steps[ConsistencyProof]:
        """The hashes that show the tree of `second` entries to extend that of `first`.

        The second is by default the whole ledger.

        >>> client.consistency_proof(100).hashes
        """
        path = "/v1/audit/proofs/consistency"
        return (yield from get(ConsistencyProof, path, **{"from": first, "to": second}))

    @call
    def export_ledger(self, path: File) -> Steps["Checkpoint"]:
        """Save every entry to `path`, and the checkpoint that signs them to PATH.checkpoint.

        Any timestamps are saved as PATH.timestamps.

        >>> client.export_ledger("ledger.jsonl").size
        """
        from troth.auditing.trust import checkpoint_beside, timestamps_beside
        from troth_ledger.checkpoints import unverified_checkpoint

        note = yield from AuditCalls.checkpoint(self)
        checkpoint = unverified_checkpoint(note)
        yield Request("GET", "/v1/audit/export", {"size": checkpoint.size}, save_to=Path(path))
        if Path(path).is_file() and not Path(path).is_relative_to("/dev"):
            save(checkpoint_beside(Path(path)), note.encode())
            stamps = timestamps_beside(Path(path))
            yield Request("GET", "/v1/audit/timestamps", {"size": checkpoint.size}, save_to=stamps)
            if not stamps.stat().st_size:
                stamps.unlink()
        return checkpoint

    @call
    def witness(self, kept: File, *, key: "Keys") -> Steps["Checkpoint"]:
        """Prove that the ledger extends the checkpoint in `kept`, and keep the new one there.

        Otherwise it raises `Unproved` and leaves the file alone. The checkpoint that contradicts it
        is saved as KEPT.conflict: the two signatures together are the evidence. `key` is the
        verifier keys that you trust, or files of them.

        >>> client.witness("kept.checkpoint", key="troth.key")
        """
        from troth.auditing.trust import read_keys, read_note
        from troth_ledger.checkpoints import decoded_hashes, open_checkpoint, require_extension
        from troth_ledger.notes import Unproved

        kept, keys = Path(kept), read_keys(key)
        note = yield from AuditCalls.checkpoint(self)
        try:
            latest = open_checkpoint(note, keys)
            if kept.exists():
                earlier, proof = open_checkpoint(read_note(kept), keys), []
                if earlier.size < latest.size:
                    found = yield from AuditCalls.consistency_proof(self, earlier.size, latest.size)
                    proof = decoded_hashes(found.hashes)
                require_extension(earlier, latest, proof)
        except Unproved:
            save(kept.with_name(kept.name + ".conflict"), note.encode())
            raise
        save(kept, note.encode())
        return latest

    @call
    def receipt(
        self,
        report: Ref,
        path: File | None = None,
        *,
        with_inputs: bool = False,
        since: File | None = None,
    ) -> Steps[Path]:
        """Save the receipt of a verdict or of a protocol, with the ledger's timestamps on it.

        It is written to `path`. `with_inputs` takes a steward, and is recorded as an access.
        `since` is an earlier checkpoint that its reader holds, to which it is then linked. `report`
        is a report, a model for its latest, a protocol, or a study, even one that is running.

        >>> path = client.receipt("gbdt", "receipt.json")
        """
        from troth.auditing.trust import read_note
        from troth_ledger.checkpoints import unverified_checkpoint

        if with_inputs:
            require_polars("A receipt with inputs")
        report_id = yield from _receipt_subject(self, report)
        if with_inputs and not report_id.startswith(("rpt_", "bkt_")):
            raise FailedPrecondition(
                "no_verdict", "Only a verdict has inputs. Take this receipt without them."
            )
        path = Path(path or f"{report_id}.receipt.{'zip' if with_inputs else 'json'}")
        size = unverified_checkpoint(read_note(since)).size if since else None
        response = yield Request("GET", f"/v1/audit/receipts/{report_id}", {"since": size})
        if with_inputs:
            yield from _with_inputs(self, parse(Receipt, response), response.content, path)
        else:
            save(path, json.dumps(response.json(), indent=1).encode() + b"\n")
        return path

    @call
    def restore_ledger(self, export: File | None = None) -> Steps[Restored]:
        """Import what the database lacks: from an `export` with its checkpoint, then the stream.

        >>> client.restore_ledger("backup/ledger.jsonl").imported
        """
        from troth.auditing.trust import checkpoint_beside, read_note, timestamps_beside

        imported = 0
        if export:
            note = {"checkpoint": read_note(checkpoint_beside(Path(export)))}
            response = yield Request("POST", "/v1/audit/restore", note, upload=Path(export))
            imported = parse(Restored, response).imported
        rest = yield from post(Restored, "/v1/audit/restore/stream")
        if export and (stamps := timestamps_beside(Path(export))).exists():
            yield Request("POST", "/v1/audit/restore/timestamps", upload=stamps)
        return rest.model_copy(update={"imported": imported + rest.imported})

    @call
    def start_new_origin(self, reason: str) -> Steps[Restored]:
        """Go on under a new origin after entries were lost for good. See docs/backup.md.

        Every reader can see the `reason`.

        >>> client.start_new_origin("The disk and its backups were lost.")
        """
        return (yield from post(Restored, "/v1/audit/restore/new-origin", reason=reason))


def _receipt_subject(client: object, given: Ref) -> Steps[str]:
    """A name is looked for among models, then studies, then protocols."""
    subject = None
    if isinstance(given, ProtocolRecord):
        subject = given.protocol_id
    elif isinstance(given, StudyRecord):
        subject = given.study_id
    elif isinstance(given, str) and not (subject := id_of("protocols", given)):
        for kind in ("models", "studies", "protocols"):
            if found := (yield from matches(kind, given)):
                subject = None if kind == "models" else only(kind, given, found)
                break
    if subject and subject.startswith("std_"):
        return (yield from StudyCalls.study(client, subject)).report_id or subject
    if subject and subject.startswith("prt_"):
        return subject
    return (yield from _report_id(client, given))


def _report_id(client: object, report: Ref) -> Steps[str]:
    if isinstance(report, BaseModel) and hasattr(report, "report_id"):
        return str(report.report_id)
    if isinstance(report, str) and report.startswith(("rpt_", "bkt_")):
        return segment(report.strip())
    return (yield from EvaluationCalls.evaluation(client, report, wait=False)).report_id


def _with_inputs(client: object, receipt: Receipt, content: bytes, path: Path) -> Steps[None]:
    from troth.auditing.inputs import BATCHES, require_as_judged, write_bundle

    job = yield from EvaluationCalls.evaluation(client, receipt.report_id or "", wait=False)
    if job.report is None:
        raise FailedPrecondition("no_verdict", "The report is not served yet. Try again.")
    used = job.report.verdict.recompute
    scores = (it for runs in used.scores_fingerprints.values() for it in runs.values())
    judged = {used.dataset_fingerprint, *scores}
    sources = {id_: f"/v1/scores/{id_}/rows" for id_ in job.scores_ids}
    for number, arm in enumerate(job.safeguard_scores):
        sources[f"safeguard-{number}"] = (
            f"/v1/evaluations/{job.report_id}/safeguards/{segment(arm)}"
        )
    # The outcomes come last, so that a refusal on the way spends nothing.
    sources["dataset"] = f"/v1/datasets/{job.dataset_id}/table"
    with tempfile.TemporaryDirectory(prefix="troth-") as name:
        folder = Path(name)
        for table, source in sources.items():
            yield Request("GET", source, save_to=folder / f"{table}.parquet")
        yield Compute(lambda: require_as_judged(folder, judged))
        if job.study_id:
            yield Request("GET", f"/v1/studies/{job.study_id}/batches", save_to=folder / BATCHES)
        yield Compute(lambda: write_bundle(path, content, folder))
