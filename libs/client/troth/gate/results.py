"""One run's results: a value for each case and metric, whatever file they came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from troth_contracts.errors import TrothError

CASE = "case"
VALUE = "value:"
STATED = ("dataset_version", "agent_version", "prompt_version", "model", "recordings_digest")
# Beyond this a variance overflows, and an infinite band would let anything through.
LARGEST = 1e100


@dataclass(frozen=True)
class Results:
    cases: pl.DataFrame
    """`case` (unique), and `value:<metric>` for each metric. Null is skipped or unscored."""
    stated: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What the file itself says about the fields of `STATED`: each distinct value."""
    unreadable: Mapping[str, TrothError] = field(default_factory=dict)
    """Columns that are not metrics, and the refusal that asking for one of them gets."""
    repeated: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def metrics(self) -> list[str]:
        return [name.removeprefix(VALUE) for name in self.cases.columns if name != CASE]

    def column(self, metric: str) -> str | None:
        name = spelled_in([*self.metrics, *self.unreadable], metric)
        if name is None:
            return None
        if name in self.unreadable:
            raise self.unreadable[name]
        return VALUE + name


def spelled_in(names: Iterable[str], wanted: str) -> str | None:
    """The name that is `wanted`, or failing that the only one that differs just in letter case."""
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return wanted if wanted in alike else alike[0] if len(alike) == 1 else None


def all_distinct(cases: pl.Series) -> bool:
    """Distinct hashes settle it at a quarter of the cost."""
    return cases.hash().n_unique() == len(cases) or cases.n_unique() == len(cases)


def side_by_side(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """A full join on the case, for the price of a left one where `right` has no case of its own."""
    if left[CASE].equals(right[CASE]):
        return left.hstack(right.drop(CASE))
    both = left.join(right.with_columns(found=True), CASE, "left", maintain_order="left")
    if both.drop_in_place("found").count() == len(right):
        return both
    return pl.concat([both, right.join(left, CASE, "anti").sort(CASE)], how="diagonal")


def not_finite(column: str) -> pl.Expr:
    return (pl.col(column).is_nan() | (pl.col(column).abs() > LARGEST)).fill_null(False)


def examples(cases: Iterable[str], count: int) -> str:
    shown = [repr(case) for case, _ in zip(cases, range(5), strict=False)]
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")
