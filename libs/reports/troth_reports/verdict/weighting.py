"""How a report says that its figures are weighted, and what its units are then worth."""

from collections.abc import Sequence

from troth_contracts.evidence import Support
from troth_contracts.report import Report


def weighting_sentences(support: Sequence[Support], column: str | None) -> list[str]:
    """Empty for unweighted figures. With no `column`, the weights make each entity count alike."""
    most = max(support, key=lambda one: one.units)
    if most.effective_units is None:
        return []
    how = f"by the column {column!r}" if column else "so that each entity counts alike"
    said = (
        f"Figures are weighted {how}. The effective size is {most.effective_units:,.0f} of "
        f"{most.units:,} units."
    )
    left_out = (
        f" Rows of weight 0, which are left out: {most.weightless:,}." if most.weightless else ""
    )
    return [said + left_out]


def units_cell(support: Support) -> str:
    worth = round(support.units if support.effective_units is None else support.effective_units)
    return f"{support.units:,}" + (f" ({worth:,} effective)" if worth < support.units else "")


def weighting_columns(report: Report, label: str) -> dict[str, str | float]:
    """For a flat table. The size is of the whole split."""
    units = next(one.effective_units for one in report.evidence.support if one.label == label)
    if units is None:
        return {}
    column = report.evaluation_basis.weight_column
    return {"weighted_by": column or "entity", "effective_units": units}
