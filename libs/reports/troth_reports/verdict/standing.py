"""What a look at test targets is worth, in words: who looked before, and which attempt it is."""

from collections.abc import Sequence

from troth_contracts.report import EarlierLook, Standing
from troth_domain.attempts import divisor
from troth_reports.formatting import timestamp

_NOT_CONFIRMATORY = {
    "reused_holdout": "The outcomes of these test targets were looked at before, so the model may "
    "have been shaped by them. Judge it on fresh test data; next time, iterate with trials on the "
    "validation split, or declare several looks.",
    "holdout_predates_protocol": "Some of these test targets were registered before the protocol, "
    "so its terms may have been chosen to suit them. Judge it on fresh test data, or have a "
    "steward declare a before_answers protocol for a set that exists already.",
    "seed_not_as_declared": "The seed is not the one that the protocol declares, so it may have "
    "been picked for its result. On fresh test data, evaluate without giving a seed.",
    "validation_split": "This is a trial on the validation split, and spends no look. When the "
    "model is final, evaluate it once on the test split.",
    "not_preregistered": "The terms were chosen with the data in hand. For a verdict that others "
    "can rely on, declare a protocol before the test data exists.",
    "leakage": "There is leakage, so the model may know these outcomes without predicting them. "
    "Judge it on fresh test data that is split by entity or by time, with each anchor before its "
    "outcome.",
}
NO_LOOK_ON_RECORD = (
    "No look at them is on this record: either the same rows were looked at elsewhere on this "
    "installation, or the ledger has lost entries that may have held a look."
)
MATCHED_BY = {
    "ids": "by their ids and outcomes",
    "cases": "by their case keys and scores",
    "scores": "by their scores and outcomes",
    "features": "by their features and outcomes",
    "events": "since the backtest read the events of their months",
}
_NOT_NEW = (
    "Troth held the outcomes of some of these rows before their predictions were sealed, or the "
    "ledger has lost entries since the study began. Start a study on new rows. For the same "
    "entities at another time, give --anchor."
)


def why_not_confirmatory(standing: Standing) -> list[str]:
    """For each reason, what it means and what to do."""
    said = {"reused_holdout": _NOT_NEW} if standing.proved_order else {}
    return [
        said[reason]
        if reason in said
        else " ".join([_NOT_CONFIRMATORY[reason], *_who_looked(standing)])
        if reason == "reused_holdout"
        else _NOT_CONFIRMATORY[reason]
        for reason in standing.not_confirmatory_because
    ]


def _who_looked(standing: Standing) -> list[str]:
    if not standing.prior_test_accesses:
        return [NO_LOOK_ON_RECORD]
    looks = standing.earlier_looks or ()
    more = standing.prior_test_accesses - len(looks)
    return [*earlier_looks(looks), *([f"Further looks: {more:,}."] if looks and more else [])]


def seen_targets_left_out(standing: Standing) -> list[str]:
    if not (count := standing.seen_targets_left_out):
        return []
    said = f"Test targets left out, since their outcomes were seen before: {count:,}."
    looks = () if standing.prior_test_accesses else standing.earlier_looks or ()
    return [" ".join([said, *map(_earlier_look, looks)])]


def earlier_looks(looks: Sequence[EarlierLook]) -> list[str]:
    """A sentence for each, and the remedy for a wrong match."""
    said = list(map(_earlier_look, looks))
    if any(look.matched_by not in ("holdout", "events") for look in looks):
        said.append(
            "If these are the same entities at another time, add each dataset with --anchor "
            "before it is looked at: different anchors never match."
        )
    return said


def _earlier_look(look: EarlierLook) -> str:
    which = "is of this holdout"
    if look.matched_by != "holdout":
        which = f"covers {look.share:.1%} of these targets, {MATCHED_BY[look.matched_by]}"
    return (
        f"The look {look.access_id} ({look.purpose}) by {look.actor} on {timestamp(look.time)}, at "
        f"the {look.partition} split of dataset {look.dataset!r}, {which}."
    )


def later_attempt(standing: Standing) -> list[str]:
    if (attempt := standing.artifact_attempt) is None:
        return []
    return [
        f"This is attempt {attempt} of this artifact on this label, and it has failed before. So "
        f"that trying again earns no lucky pass, alpha is divided by {divisor(attempt):,}."
    ]
