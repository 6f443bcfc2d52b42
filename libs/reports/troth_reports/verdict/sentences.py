"""A verdict in plain words: what was found, what it is worth, and what to do next."""

from collections import Counter
from collections.abc import Sequence

from troth_contracts.evidence import Support
from troth_contracts.protocol import MODEL
from troth_contracts.report import Criterion, Report
from troth_metrics.catalog import METRICS
from troth_reports.criteria import rules_that_do_not_decide
from troth_reports.formatting import digits_apart, interval, level, number
from troth_reports.verdict.interval_notes import interval_notes
from troth_reports.verdict.judges import judge_notes
from troth_reports.verdict.metric_notes import metric_notes
from troth_reports.verdict.naming import name_of, subject
from troth_reports.verdict.standing import (
    later_attempt,
    seen_targets_left_out,
    why_not_confirmatory,
)
from troth_reports.verdict.stopping import study_sentences
from troth_reports.verdict.weighting import weighting_sentences

_NOT_EVALUATED = {
    "metric_not_applicable": "the metric does not fit this label, or needs probabilities that a "
    "scorer did not give. Choose a metric that fits",
    "slice_not_in_dataset": "the dataset lacks its slice column. Add it with that column",
    "reference_failed": "the safeguard could not be fitted. Mend the features of the train split",
    "reference_skipped_label": "the safeguard was skipped for this label. Give it train rows and "
    "features, or judge against a comparator",
    "runs_not_as_pinned": "the sealed runs are not exactly those that the protocol pins. Seal the "
    "missing ones; an added run needs a new version of the scorer",
    "missing_scores": "some targets are unanswered, and leaving them out would flatter a scorer. "
    "Answer them all under a new model version, or declare an unanswered fallback",
    "unknown_outcomes": "more targets have no outcome than max_unlabelled_share allows, and they "
    "may be the hard ones. Supply their outcomes, or declare a larger share",
    "single_class": "every target has the same outcome. Judge on data whose outcomes differ",
    "too_few_units": "there are too few entities, in all, in a class, or among those flagged, for "
    "an honest interval. Judge on more data",
    "degenerate_interval": "the two scorers differ by the same amount everywhere, so the data says "
    "nothing of how the difference varies. Judge on more varied data",
    "reference_below_chance": "the reference is clearly worse than chance, so beating it shows "
    "nothing. Its scores are probably reversed, such as the probability of another class. Judge "
    "against its right scores, on fresh test data",
}

_WITHIN_REACH = 100
"""A size that is more times the present one than this rests on nothing but noise."""

_LEFT_OUT = {
    "outside_window": "that begin after the plan's end",
    "overlapping_target": "that end after their partition",
    "outcome_not_available": "whose outcomes came after their partition",
}


def why_not_evaluated(criterion: Criterion) -> str:
    why = _NOT_EVALUATED[criterion.reason] if criterion.reason else ""
    return criterion.detail or f"{why[:1].upper()}{why[1:]}."


def headline(report: Report) -> str:
    verdict = report.verdict
    counts, total = Counter(c.result for c in verdict.criteria), len(verdict.criteria)
    of_all = "the one criterion" if total == 1 else f"{{}} of {total} criteria"
    model = name_of(report, MODEL)
    if verdict.overall == "pass":
        finding = f"{model} met {of_all.format('each')}"
    elif verdict.overall == "fail":
        finding = f"{model} did not meet {of_all.format(counts['fail'])}"
    else:
        finding = f"{of_all.format(counts['not_evaluated'])} could not be evaluated for {model}"
    return f"{verdict.overall.capitalize()} ({standing_of(report)}): {finding}."


def standing_of(report: Report) -> str:
    return "confirmatory" if report.verdict.confirmatory else "exploratory"


def rules_left_out(report: Report) -> list[str]:
    """Release 0.1.0 declared protocols whose definitions' quality rules decide nothing."""
    registered = report.evaluation_basis.protocol_id is not None
    return rules_that_do_not_decide(report.terms) if registered else []


def sentences(report: Report) -> list[str]:
    each = [criterion_sentence(report, criterion) for criterion in failures_first(report)]
    return [headline(report), *rules_left_out(report), *each, unit_of(report), *caveats(report)]


def failures_first(report: Report) -> list[Criterion]:
    """The clearest failure first, then the others, then what was not evaluated, then passes."""
    order = ("fail", "not_evaluated", "pass")
    return sorted(
        report.verdict.criteria,
        key=lambda c: (order.index(c.result), c.shortfall == "too_little_data", -_miss(c)),
    )


def _miss(c: Criterion) -> float:
    """How far a failure's estimate is beyond its bound, in widths of its own interval."""
    if c.result != "fail" or c.ci is None or c.estimate is None or c.ci[0] >= c.ci[1]:
        return 0.0
    low, high = c.bounds
    beyond = (sign * (at - c.estimate) for sign, at in ((1, low), (-1, high)) if at is not None)
    return max(beyond) / (c.ci[1] - c.ci[0])


def findings(report: Report) -> list[str]:
    """A sentence for each criterion. Among many, a plain pass needs none."""
    criteria = failures_first(report)
    told = [c for c in criteria if c.result != "pass" or c.unanswered or len(criteria) <= 4]
    return [criterion_sentence(report, criterion) for criterion in told]


def readiness(report: Report) -> list[tuple[str, str]]:
    """Each check's status and sentence, worst first.

    A safeguard that is neither declared nor available is nothing to warn of.
    """
    asked = "linear" in report.terms.arms
    checks = [
        c
        for c in report.readiness
        if asked or c.reason != "baseline_unavailable" or c.status != "warn"
    ]
    checks.sort(key=lambda check: (check.status != "fail", check.status != "warn"))

    def of(label: str | None) -> str:
        return f" for {report.labels[label].name}" if label and label in report.labels else ""

    return [(c.status, f"{c.check}{of(c.label)}, {c.name}: {c.detail}") for c in checks] + [
        (one.status, f"The {one.arm} safeguard{of(one.label)}: {one.reason}.")
        for one in report.safeguards
        if one.status != "fitted" and one.arm in report.terms.arms
    ]


def caveats(report: Report) -> list[str]:
    """What a reader must know before relying on the verdict."""
    verdict = report.verdict
    said = [f"Not confirmatory. {why}" for why in why_not_confirmatory(verdict)]
    said += judge_notes(report)
    if any(c.scope and c.scope.or_blank for c in verdict.criteria):
        said.append(
            "Targets with a blank slice value may belong to a slice that `where` names, so it is "
            "judged both without them and with them."
        )
    said += [*seen_targets_left_out(verdict), *later_attempt(verdict)]
    said += study_sentences(report)
    said += weighting_sentences(report.evidence.support, report.evaluation_basis.weight_column)
    if verdict.spent_no_look:
        said.append(
            "No criterion could be evaluated, so no figure is shown, and this spent no look. These "
            "targets can still be judged: fix the cause, or add them again with more data, and "
            "evaluate."
        )
    leakage = report.evidence.leakage
    if leakage and leakage.shared_entities:
        said.append(
            f"Judged entities that are in an earlier split too: {leakage.shared_entities:,}."
        )
    if leakage and leakage.early_outcomes:
        said.append(f"Outcomes that came before their anchor: {leakage.early_outcomes:,}.")
    if report.terms.entities_may_span:
        said.append(
            "The protocol declares entities_may_span, so this verdict speaks only for known "
            "entities: it says nothing of how the model does on new ones."
        )
    said += interval_notes(report)
    if verdict.protocol_attempt > 1 and report.evaluation_basis.split == "test":
        said.append(f"This is evaluation {verdict.protocol_attempt} under this protocol.")
    if declared := verdict.recompute.declared_method_version:
        said.append(
            f"The protocol was declared under method {declared}, and is judged by method "
            f"{verdict.recompute.method_version}, which corrects it."
        )
    for support in report.evidence.support:
        if support.unlabelled or support.censored:
            said.append(
                f"Of the targets of {report.labels[support.label].name}, {support.unlabelled:,} "
                f"have no known outcome and {support.censored:,} end after the data does; "
                f"{support.targets:,} are labelled."
            )
    said += metric_notes(report)
    if left_out := report.evidence.left_out:
        kinds = (f"{rows:,} {_LEFT_OUT.get(why, f'as {why}')}" for why, rows in left_out.items())
        said.append(f"Rows that the temporal plan left out of every split: {'; '.join(kinds)}.")
    if erased := report.evaluation_basis.erased_entities:
        said.append(f"Entities that were erased, and are left out: {erased:,}.")
    return said


def unit_sentence(support: Sequence[Support], column: str | None, *, keyed: bool = False) -> str:
    """What the intervals take to be independent. `keyed` rows have entities, but no `column`."""
    most = max(support, key=lambda one: one.units)
    unit = "the entity" if column or keyed or most.units < most.targets else "the row"
    named = f" in the column {column!r}" if column else ""
    rows = f", with {most.targets:,} rows" if most.units < most.targets else ""
    return f"The unit is {unit}{named}: {most.units:,} units{rows}, taken as independent."


def unit_of(report: Report) -> str:
    basis, support = report.evaluation_basis, report.evidence.support
    if report.terms.dependence == "serial":
        return (
            f"The unit is the anchor time: {max(one.units for one in support):,} units, resampled "
            f"in blocks of {report.terms.method.block_length}."
        )
    return unit_sentence(support, basis.entity_column, keyed=basis.dataset_id is not None)


def digits_of(c: Criterion) -> int:
    return digits_apart((c.estimate, *(c.ci or ())), c.bounds)


def requirement(c: Criterion) -> str:
    """Where the interval must be, such as "above 0.005" or "at least 0.7"."""
    low, high = (number(bound, digits=digits_of(c)) for bound in c.bounds)
    if c.arm:
        return f"at least {low}" if c.rule == "hold" else f"above {low}"
    if c.at_most is None:
        return f"at least {low}"
    return f"at most {high}" if c.bounds[0] is None else f"from {low} to {high}"


def criterion_sentence(report: Report, criterion: Criterion) -> str:
    c, model, arm = criterion, name_of(report, MODEL), name_of(report, criterion.arm)
    opening = subject(report, c) + (f" against {arm}" if c.arm else "")
    confidence, digits = level(report.evidence.level), digits_of(c)
    spread = f"{confidence} interval {interval(c.ci, signed=bool(c.arm or c.gap), digits=digits)}"
    if c.reason:
        return f"{opening} was not evaluated ({c.reason}). {why_not_evaluated(c)}"
    if c.rule:
        which, must = ("best", "beat") if c.rule == "beat" else ("worst", "be no worse than")
        ours = "flags nothing" if c.model is None else f"scores {number(c.model)}"
        by = f", by more than {number(c.margin)}" if c.margin else ""
        found = (
            f"the worst run of {model} {ours}, and must {must} the {which} run of {arm}, "
            f"{number(c.reference)}{by}"
        )
        if c.rule == "beat" and c.ci and c.shortfall != "runs_rule":
            found += f"; over all runs, the {confidence} interval is {interval(c.ci)}"
    elif c.arm:
        found = (
            f"{model} scores {number(c.model)} and {arm} {number(c.reference)}, an improvement of "
            f"{number(c.improvement, signed=True, digits=digits)} ({spread}), "
            f"which must be clearly {requirement(c)}"
        )
    elif c.gap:
        found = (
            f"{model} scores {number(c.model)} and {number(c.reference)}, a gap of "
            f"{number(c.difference, signed=True, digits=digits)} ({spread}), "
            f"and the whole interval must be {requirement(c)}"
        )
    else:
        found = (
            f"{model} scores {number(c.model, digits=digits)} ({spread}), and the whole interval "
            f"must be {requirement(c)}"
        )
    fallback = (
        f" Unanswered targets that took {arm}'s answer: {c.unanswered:,}." if c.unanswered else ""
    )
    verb = "passes" if c.result == "pass" else "fails"
    return f"{opening} {verb}: {found}.{fallback} {shortfall_sentence(report, c)}".strip()


def shortfall_sentence(report: Report, c: Criterion) -> str:
    if c.shortfall == "worse":
        return "It is worse, and more data is unlikely to change that."
    if c.shortfall == "below_margin":
        return "Any improvement is smaller than the margin; more data is unlikely to change that."
    if c.shortfall == "outside_bar":
        return "None of it is, and more data is unlikely to change that."
    if c.shortfall != "too_little_data":
        return ""
    if c.units_needed is None or c.units_needed > _WITHIN_REACH * c.units:
        return (
            f"The estimate is so close to the {'margin' if c.arm else 'bar'} that even "
            f"{_WITHIN_REACH} times the data would not tell."
        )
    (low, high), value = c.bounds, c.estimate or 0
    ahead = (low is None or value > low) and (high is None or value < high)
    what = "difference" if c.arm or c.gap else "value"
    where = " on the smaller side" if c.gap else " in the slice" if c.scope and c.slice else ""
    longer = ", with a list longer in proportion," if METRICS[c.metric].is_list else ""
    if report.evidence.human_marks:
        longer = ", with more human marks in proportion,"
    return (
        f"There is too little data to tell: if the {what} stays as it is, about "
        f"{c.units_needed:,} units{where} in place of {c.units:,}{longer} would show that it "
        f"{'passes' if ahead else 'falls short'}."
    )
