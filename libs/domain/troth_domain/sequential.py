"""What the terms of a study must say, beyond those of any protocol."""

from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import ProtocolTerms
from troth_domain.criteria import Labels
from troth_metrics.catalog import METRICS, Metric


def check_sequential(terms: ProtocolTerms, labels: Labels) -> None:
    plan = terms.sequential
    if plan is None:
        if terms.order == "before_outcomes":
            raise InvalidArgument(
                "sequential_required",
                "A before_outcomes protocol fixes the study's size in advance. Add sequential, "
                "such as {max_units: 20000, looks: 10}. `troth plan` finds the size.",
            )
        return
    if terms.order != "before_outcomes":
        raise InvalidArgument(
            "sequential_needs_before_outcomes",
            "sequential is for a study, whose predictions are sealed before their outcomes. "
            "Declare order: before_outcomes, or remove sequential.",
        )
    if terms.dataset_id is not None:
        raise InvalidArgument(
            "dataset_pinned_before_data",
            "A study gathers rows of its own, so it cannot name a dataset. Remove dataset_id.",
        )
    if terms.arms or terms.holdout_id or terms.temporal_plan:
        raise InvalidArgument(
            "term_not_for_study",
            "A study has no train rows and no holdout, so it takes no arms, holdout_id or "
            "temporal_plan. Remove them, and name a comparator.",
        )
    for label in (labels[it] for it in terms.labels if labels[it].task in ("measure", "ranking")):
        raise InvalidArgument(
            "term_not_for_study",
            f"A study needs one outcome to follow each prediction, which the {label.task} label "
            f"{label.name!r} does not have. Judge it on a dataset.",
        )
    for name in terms.all_metrics:
        _check_metric(METRICS[name], plan.looks)
    if terms.looks > 1:
        raise InvalidArgument(
            "looks_outside_sequential",
            "A study's looks go inside sequential, such as {max_units: 20000, looks: 10}. "
            "Remove the looks beside it.",
        )
    if terms.method.kind == "runs":
        raise InvalidArgument(
            "setting_not_for_method",
            "A study seals one prediction for each scorer, so it has no runs. Use the bootstrap.",
        )
    if terms.weight:
        raise InvalidArgument(
            "setting_not_for_method",
            "A study seals no weights before its outcomes, so it cannot take any. Remove weight.",
        )
    if plan.max_units < (fewest := max(terms.min_units, plan.looks)):
        raise InvalidArgument(
            "max_units_too_small",
            f"sequential.max_units is {plan.max_units:,}, and min_units and the number of looks "
            f"take {fewest:,} rows. Raise it.",
        )


def _check_metric(metric: Metric, looks: int) -> None:
    """A look judges some of the rows, so a metric must mean on them what it means on all."""
    if metric.needs_series:
        raise InvalidArgument(
            "term_not_for_study",
            f"A look may take only some of a batch's rows, and the holes in each series would "
            f"flatter {metric.name}. Judge wape or mae, or use a dataset.",
        )
    if looks > 1 and (metric.is_count or metric.is_list):
        instead = "recall" if metric.is_count else "a share of the rows, such as capture@5pct"
        raise InvalidArgument(
            "term_not_for_study",
            f"{metric.name} changes with the number of rows, so an early look could pass what the "
            f"whole study would fail. Judge {instead}, or take one look.",
        )
