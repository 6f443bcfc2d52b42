"""One run's results: a value for each case and metric, whatever file they came from."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from troth_contracts.errors import TrothError
from troth_tables.bind.texts import composed

CASE = "case"
VALUE = "value:"
STATED = ("dataset_version", "agent_version", "prompt_version", "model", "recordings_digest")
# Beyond this a variance overflows, and an infinite band would let anything through.
LARGEST = 1e100


@dataclass(slots=True)
class Test:
    """One run of a test, in a JUnit report."""

    name: str
    qualifiers: tuple[str, ...]
    """What may tell it from its namesakes: its suite, file, host, report and order."""
    passed: float | None
    crashed: bool = False
    host_is_project: bool = False


@dataclass(frozen=True)
class Results:
    cases: pl.DataFrame
    """`case` (unique), and `value:<metric>` for each metric. Null is skipped or unscored."""
    stated: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What the file itself says about the fields of `STATED`: each distinct value."""
    unreadable: Mapping[str, TrothError] = field(default_factory=dict)
    """Columns that are not metrics, and the refusal that asking for one of them gets."""
    doubts: tuple[str, ...] = ()
    """Why columns that are mostly numbers are not metrics."""
    incidental: tuple[str, ...] = ()
    """Columns, such as a sample's number, that enter a baseline only if they are asked for."""
    samples: pl.Series | None = None
    """How many rows each case has, if any has several."""
    passes: tuple[str, ...] = ()
    """The metrics in which every row is a pass or a fail."""
    repeated: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    tests: tuple[Test, ...] = ()
    """What `cases` was made from, where that is a JUnit report."""
    crashes: tuple[str, ...] = ()
    """Cases that report a crash, and crashes outside any case, which are no cases."""
    crashes_outside: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    """A baseline's cases that each stood for several of these."""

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


def composed_names(cases: Iterable[str]) -> pl.Series:
    """Names from a policy, an option or a report, spelled as a table's are."""
    return composed(pl.Series(CASE, cases, pl.String))


def among(cases: Collection[str]) -> pl.Expr:
    if not cases:
        return pl.repeat(False, pl.len())
    return pl.col(CASE).is_in(composed_names(list(cases)).implode())


def side_by_side(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """A full join on the case, in the order of `left`."""
    if left[CASE][:9].equals(right[CASE][:9]) and left[CASE].equals(right[CASE]):
        return left.hstack(right.drop(CASE))
    # Hashes join five times as fast as names. Two names with one hash would add a row.
    for key in (pl.col(CASE).hash(), pl.col(CASE)):
        rows = left.select(key=key).join(
            right.select(key=key).with_row_index("row"), "key", "left", maintain_order="left"
        )["row"]
        if len(rows) == len(left):
            break
    both = left.hstack(right.drop(CASE).rechunk()[rows])
    if rows.count() == len(right):
        return both
    unmatched = right.filter(~pl.int_range(pl.len()).is_in(rows.drop_nulls().implode()))
    return pl.concat([both, unmatched.sort(CASE)], how="diagonal")


def not_finite(column: str) -> pl.Expr:
    return (pl.col(column).is_nan() | (pl.col(column).abs() > LARGEST)).fill_null(False)


def examples(cases: Iterable[str], count: int) -> str:
    shown = [repr(case) for case, _ in zip(cases, range(5), strict=False)]
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")
