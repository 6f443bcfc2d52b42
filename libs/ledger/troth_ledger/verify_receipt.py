"""Verifying the receipt of a verdict, a protocol or a study with no server."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from pydantic import ValidationError

from troth_contracts.audit import LedgerRestarted, Receipt
from troth_contracts.errors import DataLoss
from troth_contracts.evaluations import VerdictIssued
from troth_contracts.events import UnreadableEvent, kind_of
from troth_contracts.holdouts import HoldoutAccessed
from troth_contracts.ledger import Entry, parse_entry
from troth_contracts.studies import PredictionsSealed, StudyStarted
from troth_ledger.checkpoints import Checkpoint, decoded_hashes, open_checkpoint, require_extension
from troth_ledger.decoded import all_of
from troth_ledger.exports import check_chain, require_checkpoint
from troth_ledger.lineage import Lineage, declared_in
from troth_ledger.merkle import leaf_hash, proves_inclusion
from troth_ledger.notes import Unproved, Verifier
from troth_ledger.statements import open_statement
from troth_ledger.study_lineage import entries_of_study
from troth_ledger.timestamps import Trusted
from troth_ledger.verification import Verification
from troth_ledger.verify_times import described, entry_times

NOT_RECOMPUTED = (
    "That the numbers follow from the data: they were not recomputed. That takes a receipt made "
    "--with-inputs."
)

Recompute = Callable[[dict[str, Any], Lineage], str]
"""Given the report and its lineage, it raises `Unproved` or says what it recomputed."""


def verify_receipt(
    receipt: Receipt,
    keys: Sequence[Verifier],
    earlier_notes: Sequence[str] = (),
    export: BinaryIO | None = None,
    recompute: Recompute | None = None,
    authorities: Trusted | None = None,
) -> Verification:
    """
    1. A trusted key signed the checkpoint.
    2. Each entry is in the tree that the checkpoint signs.
    3. A trusted key signed the statement, whose report and terms are those on the ledger.
    4. The report names the dataset and scores that the ledger sealed.
    5. Declaration, data, scores, access and verdict came in the order that the terms demand.
    6. With the whole export: the ledger holds no earlier look that the verdict ignores.
    7. With checkpoints kept elsewhere: they are of the same history.
    8. With trusted authorities: their timestamps cover the terms and the scores.
    9. With the sealed inputs: the numbers and the verdict come out the same.
    """
    if receipt.report_id is None or receipt.envelope is None:
        return _verify_declaration(receipt, keys, earlier_notes, export, authorities)
    result = Verification("receipt")
    with suppress(Unproved):
        checkpoint, entries = _on_the_ledger(result, receipt, keys)

        with result.step("report and protocol") as step, _well_formed():
            statement = open_statement(receipt.envelope, keys)
            lineage = Lineage(receipt.report_id, entries)
            report, declared = lineage.report_in(statement), lineage.protocol.event
            step.detail = (
                f"The signed report is the one issued, under the terms declared as "
                f"{declared.name!r} ({declared.protocol_fingerprint})."
            )

        with result.step("inputs") as step, _well_formed():
            lineage.check_inputs(report)
            step.detail = "It names the dataset, scores and seed that the ledger sealed."

        with result.step("order") as step, _well_formed():
            step.detail = lineage.check_order() + "."

        roots: dict[int, bytes] = {}
        if export:
            with result.step("earlier looks") as step, _well_formed():
                sizes = {open_checkpoint(note, keys).size for note in earlier_notes}
                roots, step.detail = _check_looks(lineage, export, checkpoint, sizes)

        _check_kept(result, receipt, checkpoint, keys, earlier_notes, roots)
        _check_times(result, receipt, checkpoint, entries, authorities)

        if recompute:
            with result.step("recomputation") as step:
                step.detail = recompute(report, lineage)

        issued = lineage.verdict.event
        standing = "confirmatory" if issued.confirmatory else "exploratory"
        result.summary = (
            f"Verified: the ledger issued {standing} {issued.overall.upper()} for model "
            f"{lineage.model.event.name!r}, as {receipt.report_id}."
        )
        result.not_proved += _not_proved(lineage, bool(export), bool(recompute))
    return result


def _verify_declaration(
    receipt: Receipt,
    keys: Sequence[Verifier],
    earlier_notes: Sequence[str],
    export: BinaryIO | None,
    authorities: Trusted | None,
) -> Verification:
    """Of a protocol, or of a study that may have no verdict yet."""
    result, subject = Verification("protocol_receipt"), receipt.subject or ""
    with suppress(Unproved):
        checkpoint, entries = _on_the_ledger(result, receipt, keys)

        with result.step("protocol") as step, _well_formed():
            started = [it for it in all_of(entries, StudyStarted) if it.entry.subject == subject]
            declared = declared_in(entries, started[0].event.protocol_id if started else subject)
            name, terms = declared.event.name, declared.event.protocol_fingerprint
            step.detail = f"Entry {declared.position} declares the terms {name!r} ({terms})."
            held = f"the protocol {name!r}"

        for study in started:
            with result.step("predictions") as step, _well_formed():
                batches = all_of(entries_of_study(subject, entries), PredictionsSealed)
                rows = sum(batch.event.rows for batch in batches)
                step.detail = f"{rows:,} rows are sealed, in {len(batches):,} batch(es)."
                held = f"the study {study.event.name!r}, under {held}"
                result.kind = "study_receipt"

        roots: dict[int, bytes] = {}
        if export:
            with result.step("export") as step:
                sizes = {open_checkpoint(note, keys).size for note in earlier_notes}
                chain = check_chain(export, {checkpoint.size, *sizes})
                require_checkpoint(chain, checkpoint)
                roots, step.detail = chain.roots, "The export is of the same ledger."

        _check_kept(result, receipt, checkpoint, keys, earlier_notes, roots)
        _check_times(result, receipt, checkpoint, entries, authorities)
        result.summary = f"Verified: the ledger holds {held}, as {subject}."
        result.not_proved.append(
            "That no other terms were declared beside these, or that these are not withdrawn."
        )
        if started:
            result.not_proved.append("How the study ends. That takes the receipt of its verdict.")
    return result


def _on_the_ledger(
    result: Verification, receipt: Receipt, keys: Sequence[Verifier]
) -> tuple[Checkpoint, list[Entry]]:
    with result.step("checkpoint signature") as step:
        checkpoint = open_checkpoint(receipt.checkpoint, keys)
        step.detail = f"A trusted key signed {checkpoint.origin} at {checkpoint.size:,} entries."

    with result.step("inclusion") as step:
        entries = [_included(e.entry, e.hashes, checkpoint) for e in receipt.entries]
        step.detail = f"All {len(entries)} entries are on that ledger, at their positions."

    return checkpoint, entries


def _check_kept(
    result: Verification,
    receipt: Receipt,
    checkpoint: Checkpoint,
    keys: Sequence[Verifier],
    notes: Sequence[str],
    roots: dict[int, bytes],
) -> None:
    if not notes:
        result.not_proved.append(
            "That others are shown the same ledger. That takes a --checkpoint kept elsewhere."
        )
        return
    with result.step("other checkpoints") as step:
        for note in notes:
            _same_history(open_checkpoint(note, keys), checkpoint, receipt, roots)
        step.detail = "The checkpoints that you gave are of the same history."


def _check_times(
    result: Verification,
    receipt: Receipt,
    checkpoint: Checkpoint,
    entries: Sequence[Entry],
    authorities: Trusted | None,
) -> None:
    if authorities is None:
        how = "Give --timestamp-root to check its" if receipt.timestamps else "The receipt has no"
        result.not_proved.append(
            f"When any of this happened: the ledger's clock is its operator's. {how} timestamps."
        )
        return
    with result.step("timestamps") as step:
        result.existed_by = entry_times(entries, receipt.timestamps or (), checkpoint, authorities)
        step.detail = described(result.existed_by)
    result.not_proved.append(
        "That the outcomes came after those times. Compare them with when the outcomes occurred."
    )


def _not_proved(lineage: Lineage, whole: bool, recomputed: bool) -> list[str]:
    open_questions = {
        NOT_RECOMPUTED: not recomputed,
        "That no earlier look at this holdout took place. That takes the whole ledger: --export.": (
            not whole
        ),
        "That only erased entities were dropped from the dataset and scores before judging.": (
            lineage.erasures_applied
        ),
        "That these rows were never looked at under another dataset. The registry asserts it, "
        "from keyed hashes that it alone can read.": True,
        "That nobody saw the outcomes outside Troth, or that this model made the scores.": True,
    }
    return [question for question, is_open in open_questions.items() if is_open]


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except UnreadableEvent:
        raise
    except (KeyError, TypeError, AttributeError, ValidationError, DataLoss) as error:
        raise Unproved(f"An entry or the report lacks what this check needs: {error}.") from error


def _included(text: str, proof: Sequence[str], checkpoint: Checkpoint) -> Entry:
    try:
        entry = parse_entry(text.encode())
    except DataLoss as error:
        raise Unproved(error.detail) from error
    if not proves_inclusion(
        decoded_hashes(proof),
        leaf=leaf_hash(entry.raw),
        index=entry.position - 1,
        size=checkpoint.size,
        root=checkpoint.root,
    ):
        raise Unproved(f"The ledger holds no such entry at {entry.position}.", entry.position)
    return entry


def _check_looks(
    lineage: Lineage, export: BinaryIO, checkpoint: Checkpoint, sizes: set[int]
) -> tuple[dict[int, bytes], str]:
    wanted = (HoldoutAccessed.kind, LedgerRestarted.kind, VerdictIssued.kind)
    found: dict[str | None, list[Entry]] = {kind: [] for kind in wanted}
    verdict, holds_verdict = lineage.verdict.entry.raw, False

    def collect(type_: str, raw: bytes) -> None:
        nonlocal holds_verdict
        holds_verdict |= raw == verdict
        if (kind := kind_of(type_)) in found:
            found[kind].append(parse_entry(raw))

    chain = check_chain(export, {checkpoint.size, *sizes}, collect)
    accesses, restarts, verdicts = found.values()
    # An export may be older than the receipt: the verdict's entry commits to all before it.
    if chain.size >= checkpoint.size:
        require_checkpoint(chain, checkpoint)
    if not holds_verdict:
        raise Unproved(
            f"The export does not hold the verdict's entry, {lineage.verdict.position}. It is of "
            "another ledger, or was made too early."
        )
    looks = lineage.looks_before(accesses, verdicts)
    detail = f"The whole ledger holds {looks or 'no'} earlier look(s) at this holdout."
    if lost := [entry.position for entry in restarts if entry.position < lineage.access.position]:
        detail += f" But entries were lost before position {lost[-1]}, and may have held one."
    return chain.roots, detail


def _same_history(
    other: Checkpoint, own: Checkpoint, receipt: Receipt, roots: dict[int, bytes]
) -> None:
    if other.size in roots:
        if roots[other.size] != other.root:
            raise Unproved(
                f"The ledger's first {other.size:,} entries are not those signed before."
            )
    elif other.size == own.size:
        require_extension(other, own, [])
    elif receipt.consistency and receipt.consistency.from_size == other.size:
        require_extension(other, own, decoded_hashes(receipt.consistency.hashes))
    else:
        raise Unproved(
            f"Nothing here links a checkpoint of {other.size:,} entries to the receipt's "
            f"{own.size:,}. Make the receipt with --since that checkpoint, or add an --export."
        )
