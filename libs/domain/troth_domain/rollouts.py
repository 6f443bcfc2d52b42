"""Whether an artifact's verdicts let its rollout advance."""

from collections.abc import Sequence
from typing import Literal

from troth_contracts.declarations import ProtocolRecord
from troth_contracts.evaluations import VerdictRecord
from troth_contracts.rollouts import RolloutAnswer
from troth_contracts.studies import StudyRecord

MAX_LISTED = 100

Decision = Literal["advance", "wait", "reject"]


def decide(
    protocol: ProtocolRecord | None,
    verdicts: Sequence[VerdictRecord],
    studies: Sequence[StudyRecord] = (),
) -> RolloutAnswer:
    """`verdicts` and `studies` are the artifact's, under any protocol, newest first.

    The newest that counts decides, so a later failure takes back an earlier pass.
    """
    own = [v for v in verdicts if protocol and v.protocol_id == protocol.protocol_id]
    confirmatory = [v for v in own if v.confirmatory]
    deciding = next(iter([v for v in own if _counts(v)] or confirmatory or own), None)
    others = tuple(v for v in verdicts if v is not deciding)[:MAX_LISTED]
    sources = {"report_id": deciding.report_id if deciding else None, "other_verdicts": others}
    answer = _answer_from(protocol, deciding)
    if protocol and not protocol.withdrawal:
        theirs = [study for study in studies if study.protocol_id == protocol.protocol_id]
        since = deciding.position if deciding and _counts(deciding) else 0
        answer = _given_studies(answer, theirs, since)
    return answer.model_copy(update=sources)


def _given_studies(
    answer: RolloutAnswer, studies: Sequence[StudyRecord], since: int
) -> RolloutAnswer:
    """Stopping a study is no way to keep a pass that its verdict would have taken back."""
    for study in studies:
        if study.failed_attempt and (study.ended_position or 0) > since:
            detail = f"Study {study.name!r} has {study.status} after a look, with no verdict."
            answer = _answer("reject", "study_unfinished", detail)
    for study in studies:
        if study.status == "running" and not answer.advance:
            return _answer("wait", "no_verdict", f"Study {study.name!r} has no verdict yet.")
    return answer


def _counts(verdict: VerdictRecord) -> bool:
    """An author can make a reference weak, and can make any verdict exploratory by a look."""
    if verdict.overall == "pass":
        return verdict.confirmatory and verdict.trusted_references is not False
    return verdict.confirmatory or (verdict.overall == "fail" and bool(verdict.trusted_references))


def _answer_from(protocol: ProtocolRecord | None, verdict: VerdictRecord | None) -> RolloutAnswer:
    if protocol is None:
        return _answer("reject", "protocol_unknown", "No protocol has this fingerprint.")
    if protocol.withdrawal:
        return _answer("reject", "protocol_withdrawn", "The protocol was withdrawn.")
    if verdict is None:
        return _answer(
            "wait", "no_verdict", "This artifact has no verdict under this protocol yet."
        )
    if _counts(verdict) and verdict.overall == "pass":
        return _answer("advance", "confirmatory_pass", "It passed, on a first look at its holdout.")
    if _counts(verdict):
        return _answer("reject", f"verdict_{verdict.overall}", f"It got {verdict.overall!r}.")
    if verdict.confirmatory:
        return _answer(
            "reject",
            "references_not_trusted",
            "It passed against a comparator's scores that no steward sealed. If they are right, "
            "have a steward add the same scores.",
        )
    return _answer("reject", "not_confirmatory", "Its verdicts are only exploratory.")


def _answer(decision: Decision, reason: str, detail: str) -> RolloutAnswer:
    advance = decision == "advance"
    return RolloutAnswer(decision=decision, advance=advance, reason=reason, detail=detail)
