"""Why an evaluation cannot pass, as far as that shows with no test outcome read.

Which outcomes are blank is used, since a dataset's counts are public. What they are is not.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_domain.criteria import (
    ComparisonKey,
    Labels,
    criteria,
    declared,
    fits,
    metrics_of,
    needs_interval,
    rule_of,
)
from troth_judging.deciding import samples_for, unmeasurable
from troth_judging.inputs import (
    Array,
    Names,
    Scorers,
    align_inputs,
    called,
)
from troth_judging.label_sample import LabelSample
from troth_judging.safeguards.fitting import unavailable_safeguards
from troth_judging.slices import parts_of, slice_values
from troth_metrics.catalog import METRICS
from troth_stats.terms import FEWEST_BLOCKS

_SAFEGUARD_NEEDS = {
    "not_supported_for_inputs": "The model's inputs are opaque",
    "insufficient_label_support": "The train split is absent, small or of one value",
    "family_not_applicable": "It does not apply to a measure, or lacks its features",
}


def obstacles(
    terms: ProtocolTerms,
    labels: Labels,
    targets: pl.DataFrame,
    scorers: Scorers,
    *,
    split: str = "test",
    opaque_inputs: bool = False,
    names: Names | None = None,
) -> list[str]:
    """A sentence for each reason why these inputs cannot pass, whatever the outcomes are.

    `targets` is the whole dataset, and `scorers` need not hold the arms.
    """
    aligned = align_inputs(terms, targets, scorers, split)
    keys, found = criteria(terms, labels, slice_values(terms, aligned)), []
    for label_id in terms.labels:
        label = labels[label_id]
        if idle := [it for it in metrics_of(terms, label_id, label) if not fits(it, label)]:
            found.append(f"{idle[0]} cannot judge the {label.task} label {label.name!r}.")
        whole = LabelSample.of(terms, label_id, label, aligned)
        found += [row.detail for key in keys if (row := unmeasurable(whole, key)) and row.detail]
        for sample, here in samples_for(whole, keys):
            place = _place(terms, here)
            found += _too_few_outcomes(sample, place, here)
            found += _no_fallback(sample, place, here)
            for key in (key for key in here if fits(key.metric, label)):
                found += _hopeless_scores(sample, place, key, names)
        directed = (k for k in keys if k.label == label_id and whole.checks_direction(k))
        for arm in dict.fromkeys(key.arm for key in directed if key.arm):
            found += _opposed(whole, arm, called(arm, names))
        compared = any(key.arm for key in keys if key.label == label_id)
        for scorer in (MODEL, *(terms.comparator_ids if compared else ())):
            found += _gaps(whole, scorer, called(scorer, names))
    judged = {label_id: labels[label_id] for label_id in terms.labels}
    for status in unavailable_safeguards(targets, judged, terms.arms, opaque_inputs):
        why = _SAFEGUARD_NEEDS.get(status.reason or "", "Its features overflow")
        found.append(
            f"The safeguard {status.arm} cannot be fitted for {labels[status.label].name!r} "
            f"({status.reason}). {why}."
        )
    return list(dict.fromkeys(found))


def _place(terms: ProtocolTerms, keys: list[ComparisonKey]) -> str:
    """What to call the targets that these keys share."""
    if not keys or keys[0].slice is None:
        return "the dataset"
    sides = len(parts_of(terms, keys[0]))
    return f"{'one side of' if sides == 2 else 'the slice'} {keys[0].slice!r}"


def _too_few_outcomes(sample: LabelSample, place: str, keys: list[ComparisonKey]) -> Iterable[str]:
    terms, support = sample.terms, sample.support
    if sample.reason == "unknown_outcomes":
        yield (
            f"{support.unlabelled:,} targets of {sample.label.name!r} in {place} have no outcome, "
            f"which is past max_unlabelled_share ({terms.max_unlabelled_share:g})"
            f"{'' if sample.aligned.weights is None else ' by number or by weight'}."
        )
    noun = "anchors" if terms.dependence == "serial" else "entities"
    if support.unlabelled or support.censored:
        noun += f" with an outcome of {sample.label.name!r}"
    blocks = FEWEST_BLOCKS * (terms.method.block_length or 0)
    if support.units < (fewest := sample.min_shown or terms.min_units):
        yield f"There are {support.units} {noun} in {place}, and min_units is {fewest}."
    elif support.effective_units is not None and support.effective_units < terms.min_units:
        yield (
            f"Their weights make the {support.units:,} {noun} in {place} worth only "
            f"{support.effective_units:g}, and min_units is {terms.min_units}."
        )
    elif support.units < blocks and any(needs_interval(terms, key) for key in keys):
        yield f"There are {support.units} {noun} in {place}, and its block_length takes {blocks}."
    for metric in sorted({key.metric for key in keys if needs_interval(terms, key)}):
        independent = METRICS[metric].fewest_units(terms.alpha_per_look)
        if support.units < (needed := independent * (terms.method.block_length or 1)):
            yield f"There are {support.units} {noun} in {place}, and {metric} takes {needed:,}."


def _no_fallback(sample: LabelSample, place: str, keys: list[ComparisonKey]) -> Iterable[str]:
    gaps, alone = sample.unanswered(MODEL), [key.metric for key in keys if key.arm is None]
    if gaps and alone and sample.terms.method.unanswered:
        yield (
            f"model leaves {gaps:,} targets of {sample.label.name!r} in {place} unanswered, and a "
            f"bar or a gap on {alone[0]} has no reference to fall back on."
        )


def _hopeless_scores(
    sample: LabelSample, place: str, key: ComparisonKey, names: Names | None
) -> Iterable[str]:
    terms, label, metric = sample.terms, sample.label, METRICS[key.metric]
    # A measure's scores are its outcomes.
    if label.task == "measure" or not sample.support.targets:
        return
    other = key.arm or ""
    arm = called(other, names)
    ours = sample.beside(MODEL, key.arm) if key.arm else sample.alone(MODEL)
    theirs = sample.alone(key.arm) if key.arm else "missing_scores"
    if metric.at_threshold and label.task == "binary":
        ours, theirs = (
            runs if isinstance(runs, str) else [run >= terms.threshold_of(it) for run in runs]
            for it, runs in ((MODEL, ours), (other, theirs))
        )
    # The rule over runs passes over a reference's undefined runs, unless it needs an interval.
    of_theirs = any if needs_interval(terms, key) else all
    for it, scorer, runs, enough in ((MODEL, MODEL, ours, any), (other, arm, theirs, of_theirs)):
        if metric.needs_flags and isinstance(runs, list) and enough(not r.any() for r in runs):
            yield (
                f"No score of {scorer} for {label.name!r} in {place} reaches the threshold of "
                f"{terms.threshold_of(it):g}, so its {key.metric} is undefined."
            )
    if isinstance(ours, list) and isinstance(theirs, list) and _same(ours, theirs):
        holds = terms.method.kind == "runs" and rule_of(terms, key) == "hold"
        is_bounded = label.clip or label.range or metric.needs_probabilities_for(label.task)
        has_limits = metric.span is not None or metric.at_threshold or is_bounded
        guarded = terms.method.kind == "mcnemar" or (
            terms.method.kind in ("bootstrap", "runs") and terms.method.interval == "guarded"
        )
        can_tie = not needs_interval(terms, key) or (guarded and has_limits)
        one = declared(terms, key)
        if not holds and not ((one.margin or one.relative_margin or 0) < 0 and can_tie):
            yield (
                f"model and {arm} predict {label.name!r} alike for every target in {place}, "
                f"so {key.metric} can show no difference. Check which columns were sealed."
            )


def _same(ours: list[Array], theirs: list[Array]) -> bool:
    return all(np.array_equal(*pair) for pair in zip(ours, theirs, strict=True))


def _opposed(sample: LabelSample, arm: str, name: str) -> Iterable[str]:
    ours, theirs = sample.beside(MODEL, arm), sample.alone(arm)
    if isinstance(ours, str) or isinstance(theirs, str):
        return
    if any(sample.is_reversed(*pair) for pair in zip(theirs, ours, strict=True)):
        yield (
            f"The scores of {name} for {sample.label.name!r} run against the model's, so one of "
            "them is probably reversed, such as the probability of another class. Seal the right "
            "column as a new version."
        )


def _gaps(sample: LabelSample, scorer: str, name: str) -> Iterable[str]:
    terms, absent = sample.terms, sample.absent.get(scorer)
    if absent == "missing_scores":
        yield f"No scores are sealed for {name}. Add them first."
    elif absent:
        pinned = {
            pair.model if scorer == MODEL else pair.reference for pair in terms.method.runs or ()
        }
        sealed = ", ".join(sorted(run or "(unnamed)" for run in sample.aligned.answers[scorer]))
        wanted = ", ".join(sorted(pinned)) or "a single run"
        yield f"The sealed runs of {name} are {sealed}, and the protocol pins {wanted}."
    elif (scorer != MODEL or not terms.method.unanswered) and (gaps := sample.unanswered(scorer)):
        yield f"{name} leaves {gaps:,} targets of {sample.label.name!r} unanswered."
