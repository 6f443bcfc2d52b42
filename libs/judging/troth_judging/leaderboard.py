"""Ranking every scorer of one label, on the resamples and intervals of a paired comparison."""

from collections.abc import Mapping

import numpy as np

from troth_contracts.errors import InvalidArgument
from troth_contracts.leaderboard import Leaderboard, LeaderboardRow, Unranked
from troth_domain.criteria import direction
from troth_domain.methods import METHOD_VERSION
from troth_judging.inputs import Array
from troth_judging.label_sample import LabelSample
from troth_judging.paired_analysis import PairedAnalysis
from troth_judging.scores import check_rows
from troth_metrics.catalog import METRICS
from troth_stats.analysis import Analysis
from troth_stats.ranks import rank_intervals, shown_better
from troth_tables.names import listed, quoted

_EXAMPLES = 3


def rank(
    whole: LabelSample, names: Mapping[str, str], seed: int, *, shared_cases: bool = False
) -> Leaderboard:
    """The board of the sample's one metric. `names` says what people call each scorer.

    Every value is of the same cases. So a scorer that lacks any is left out, or with
    `shared_cases`, the cases that any scorer lacks are.
    """
    [metric], alpha = whole.terms.metrics, whole.terms.alpha
    check_rows(whole.terms, {whole.label_id: whole.label}, whole.aligned)
    if whole.reason == "unknown_outcomes":
        raise InvalidArgument(
            "unknown_outcomes",
            f"{whole.support.unlabelled:,} rows have no outcome. Fill them in, or allow them to be "
            "left out with --max-unlabelled-share.",
        )
    sample = _on_shared_cases(whole) if shared_cases else whole
    unranked = [_lacking(sample, it, names[it]) for it in names if sample.unanswered(it)]
    complete = [scorer for scorer in names if not sample.unanswered(scorer)]
    if len(complete) < 2:
        raise _too_few_complete(unranked, [names[scorer] for scorer in complete])
    analysis = PairedAnalysis(sample, seed).analysed(metric)
    assert isinstance(analysis, Analysis)  # A leaderboard's terms have no human check.
    estimates = {scorer: analysis.estimate(metric, scorer) for scorer in complete}
    values = {scorer: it.value for scorer, it in estimates.items() if it.value is not None}
    undefined = [scorer for scorer in complete if scorer not in values]
    if len(values) < 2:
        raise InvalidArgument(
            "too_few_models",
            f"{metric} has no value for {listed(names[it] for it in undefined)}. "
            f"{estimates[undefined[0]].detail}",
        )
    unranked += [Unranked(name=names[it], reason="metric_undefined") for it in undefined]

    sign, is_signed = direction(metric, whole.label), METRICS[metric].is_signed
    merit = {it: -abs(value) if is_signed else sign * value for it, value in values.items()}
    # Equal means of thirds can differ in their last digit.
    merit = {scorer: float(f"{value:.13g}") for scorer, value in merit.items()}
    ordered = sorted(values, key=lambda scorer: (-merit[scorer], names[scorer]))
    ranks = rank_intervals(shown_better(analysis, metric, ordered, alpha))
    rows = [
        LeaderboardRow(
            name=names[scorer],
            value=values[scorer],
            ci=estimates[scorer].interval(alpha / len(ordered)),
            rank=1 + sum(other > merit[scorer] for other in merit.values()),
            rank_interval=interval,
            could_be_best=interval[0] == 1,
        )
        for scorer, interval in zip(ordered, ranks, strict=True)
    ]
    no_interval = dict.fromkeys(filter(None, (estimates[it].detail for it in ordered)))
    return Leaderboard(
        metric=metric,
        objective="maximize" if sign > 0 else "minimize",
        level=1 - alpha,
        rows=tuple(rows),
        unranked=tuple(sorted(unranked, key=lambda one: one.name)),
        support=sample.support,
        unshared_cases=whole.support.targets - sample.support.targets,
        unbounded=next(filter(None, (estimates[it].unbounded for it in ordered)), None),
        notes=tuple(f"Where there is no interval: {detail}" for detail in no_interval),
        method_version=METHOD_VERSION,
        seed=seed,
    )


def _on_shared_cases(whole: LabelSample) -> LabelSample:
    lacking: Array = np.zeros(len(whole.truth), dtype=bool)
    for [run] in whole.sealed.values():
        if run.missing is not None:
            lacking |= run.missing
    queries = whole.aligned.entities
    if whole.label.task == "ranking" and queries is not None:
        # Among fewer items, any model finds the relevant ones sooner.
        lacking = np.isin(queries, queries[lacking])
    shared = whole.on(np.flatnonzero(~lacking))
    if not shared.support.targets:
        what = "query has all its scores" if whole.label.task == "ranking" else "case has a value"
        raise InvalidArgument(
            "no_cases", f"No {what} from every model. Choose some models with --model."
        )
    return shared


def _lacking(sample: LabelSample, scorer: str, name: str) -> Unranked:
    missing = sample.predictions[scorer][0].missing
    assert missing is not None
    rows = np.flatnonzero(missing) if sample.judged is None else sample.judged[missing]
    keys = sample.aligned.public_keys
    examples = () if keys is None else keys.gather(rows).unique(maintain_order=True)[:_EXAMPLES]
    return Unranked(name=name, reason="cases_missing", missing=len(rows), examples=tuple(examples))


def _too_few_complete(lacking: list[Unranked], complete: list[str]) -> InvalidArgument:
    counts = [
        f"{quoted(one.name)} lacks {one.missing:,}"
        + (f" (such as {quoted(one.examples[0])})" if one.examples else "")
        for one in lacking[:10]
    ]
    return InvalidArgument(
        "cases_missing",
        f"{f'Only {listed(complete)}' if complete else 'No model'} has every case: "
        f"{', '.join(counts)}{', and so on' if lacking[10:] else ''}. Means over different cases "
        "cannot be ranked. Add the missing ones, or give --shared-cases (in Python, "
        "shared_cases=True) to rank on those that every model has.",
    )
