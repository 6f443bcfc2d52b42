"""What the terms of a study must say, beyond those of any protocol."""

from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import ProtocolTerms


def check_sequential(terms: ProtocolTerms) -> None:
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
