"""What a verdict's intervals cannot speak for, and where a guard sets their width."""

from collections.abc import Iterable, Iterator

from troth_contracts.report import Criterion, Report

_UNBOUNDED = {
    "loss": "one row's effect on {metrics}",
    "weight": "a row's weight",
    "entity_size": "how many rows a unit has",
}
_REMEDIES = {
    "regression": "Declare the label's `range` or `clip` to cover them.",
    "measure": "Declare the label's `range` or `clip` to cover them.",
    "binary": "In those, a scorer is wrong, and surer than on any row here. brier covers them.",
    "multiclass": "In those, a scorer is wrong, and surer than on any row here.",
}
_GUARDS = {
    "unseen_cases": "a kind of case that so few units may have missed",
    "long_tail": "rare large losses that so few units may have missed",
}


def interval_notes(report: Report) -> Iterator[str]:
    verdict = report.verdict
    if verdict.error_control == "none":
        yield "No interval backs this verdict, so nothing limits the chance of a lucky pass."
    if verdict.unseen_share:
        yield _cannot_speak(report, verdict.unseen_share)
    for guard, allowance in _GUARDS.items():
        if guarded := [one for one in verdict.criteria if one.guard == guard]:
            yield (
                f"For {_metrics(guarded)}, a guard sets the interval's width, more than the "
                f"variation seen: it allows for {allowance}. More units shrink it quickly."
            )


def one_in(share: float) -> str:
    return f"1 in {max(int(1 / share), 2):,}"


def _cannot_speak(report: Report, share: float) -> str:
    criteria = report.verdict.criteria
    losses = [one for one in criteria if one.unbounded == "loss"]
    kinds = {one.unbounded for one in criteria}
    what = ", or ".join(text for kind, text in _UNBOUNDED.items() if kind in kinds)
    remedies = dict.fromkeys(_REMEDIES.get(report.labels[one.label].task, "") for one in losses)
    sentence = (
        f"Nothing bounds {what.format(metrics=_metrics(losses))}, so error control is limited: "
        f"this verdict cannot speak for extreme cases rarer than {one_in(share)} "
        "units, which the sample may lack."
    )
    return " ".join([sentence, *filter(None, remedies)])


def _metrics(criteria: Iterable[Criterion]) -> str:
    return ", ".join(dict.fromkeys(one.metric for one in criteria))
