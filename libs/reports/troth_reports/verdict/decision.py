"""What a report leads with: whether the model may ship, and why."""

from dataclasses import dataclass
from typing import Literal

from troth_contracts.protocol import MODEL
from troth_contracts.report import Report
from troth_reports.formatting import interval, number, shortened
from troth_reports.verdict.interval_notes import one_in
from troth_reports.verdict.naming import name_of, subject
from troth_reports.verdict.sentences import (
    digits_of,
    failures_first,
    headline,
    requirement,
    rules_left_out,
    standing_of,
    why_not_evaluated,
)

Tone = Literal["pass", "fail", "open"]

_WHY_EXPLORATORY = {
    "reused_holdout": "the outcomes of its test data had been looked at before",
    "holdout_predates_protocol": "the test data was there before the terms were declared",
    "seed_not_as_declared": "its seed is not the declared one",
    "validation_split": "it is a trial on the validation split",
    "not_preregistered": "the terms were chosen with the data in hand",
    "leakage": "the model could have known the outcomes",
}
_CONFIRMATORY = "the terms were fixed in advance, and the data was held out"


@dataclass(frozen=True)
class OnRecord:
    """What the ledger knows of a report, which the report's own bytes cannot hold."""

    report_id: str | None = None
    dataset: str | None = None
    position: int | None = None
    """Of the verdict's entry. A trial has no verdict."""
    withdrawal: str | None = None
    """Why the protocol was withdrawn, if it has been."""
    untrusted_references: bool = False
    """The model has a digest, and passed against scores that no steward sealed."""


UNRECORDED = OnRecord()


@dataclass(frozen=True)
class Decision:
    tone: Tone
    """Only a pass that can be relied on has the tone `pass`."""
    answer: str
    title: str
    reason: str
    warnings: tuple[str, ...] = ()
    standing: str = ""
    """The result in the words of the verdict's event, and what they mean."""

    @property
    def paragraphs(self) -> list[str]:
        return list(filter(None, (self.reason, *self.warnings, self.standing)))


def decide(report: Report, record: OnRecord = UNRECORDED) -> Decision:
    verdict, model = report.verdict, shortened(name_of(report, MODEL))
    because = " and ".join(_WHY_EXPLORATORY[it] for it in verdict.not_confirmatory_because)
    because = _CONFIRMATORY if verdict.confirmatory else because or "it was no first look"
    warnings = rules_left_out(report)
    withdrawn = f"The protocol was withdrawn: {record.withdrawal}"
    # The reason for a plain pass is its standing. Any other result explains that word after itself.
    explained = f"{headline(report)} It is {standing_of(report)} because {because}."
    tone: Tone = "open"
    answer, standing = "Not cleared to ship", explained
    if verdict.overall == "fail":
        tone, answer, what, reason = "fail", "Do not ship", "failed", _clearest_failure(report)
    elif verdict.overall == "incomplete":
        what, reason = "could not be fully judged", _missing_evidence(report)
    elif record.withdrawal is not None:
        what, reason = "passed under a withdrawn protocol", withdrawn
    elif not verdict.confirmatory:
        what = "passed a trial" if is_trial(report) else "passed, but only as an exploration"
        reason, standing = f"The pass cannot be relied on, since {because}.", headline(report)
    elif record.untrusted_references:
        what = "passed against scores that no steward sealed"
        reason = "It advances no rollout until a steward adds the same scores for each comparator."
    elif warnings:
        answer, what = "Check before shipping", "passed, but not every rule was judged"
        reason = warnings.pop()
    else:
        tone, answer, what, standing = "pass", "May ship", "passed", headline(report)
        reason = (
            f"It met terms that were fixed in advance, on held-out {verdict.provenance} data."
            f"{_least_sure(report)}"
        )
    if record.withdrawal is not None and verdict.overall != "pass":
        warnings.append(withdrawn)
    return Decision(tone, answer, f"{answer}: {model} {what}.", reason, tuple(warnings), standing)


def is_trial(report: Report) -> bool:
    return report.evaluation_basis.split == "validation"


def _least_sure(report: Report) -> str:
    """A pass whose chance of being luck is not limited says so at once."""
    if report.verdict.error_control == "none":
        return " No interval backs that."
    if share := report.verdict.unseen_share:
        return f" That cannot speak for extreme cases rarer than {one_in(share)} units."
    return ""


def _missing_evidence(report: Report) -> str:
    lacking = [c for c in report.verdict.criteria if c.result == "not_evaluated"]
    if not lacking:
        return "There is no criterion."
    what = shortened(subject(report, lacking[0]), 100)
    more = f", and {len(lacking) - 1:,} more" if lacking[1:] else ""
    return f"Not evaluated: {what}{more}. {why_not_evaluated(lacking[0])}"


def _clearest_failure(report: Report) -> str:
    c = failures_first(report)[0]
    what, arm = shortened(subject(report, c), 100), shortened(name_of(report, c.arm))
    signed, digits = bool(c.arm or c.gap), digits_of(c)
    if c.shortfall == "runs_rule":
        must = "beat the best" if c.rule == "beat" else "match the worst"
        return f"On {what}, its worst run does not {must} run of {arm}."
    value = number(c.estimate, signed=signed, digits=digits)
    found = f"Its improvement in {what} over {arm}" if c.arm else f"Its {what}"
    if c.shortfall == "too_little_data":
        return (
            f"{found} must be {requirement(c)}, and the data does not show that it is: it could be "
            f"anywhere from {interval(c.ci, signed=signed, digits=digits)}."
        )
    if c.shortfall == "worse" and not c.margin:
        return (
            f"Its {what} is {number(c.model)}, which is worse than {arm}'s {number(c.reference)}."
        )
    return f"{found} is {value}, and must be {requirement(c)}."
