"""The classes that scorers know beyond a sample's outcomes, and the columns named after them.

In `p_{class}`, `p_very_high` is the column of `Very high`, and `p_1.0` that of `1`. With several
`--positive` classes, their columns are added. A scorer may know classes that the truth lacks. If
one also never answers a class that the truth has, that may be a misspelling, so `--class` must list
them all. Numeric classes are ordered by value.
"""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_metrics.probabilities import rows_not_adding_up
from troth_tables.bind.classes import ClassMatcher, distinct_classes, in_class_order, same_class
from troth_tables.bind.numbers import try_numbers
from troth_tables.names import fold, listed, quoted
from troth_tables.read.table import Table

EACH_CLASS = "{class}"
"""In a scorer's column name, this stands for each class in turn."""


def class_columns(table: Table, pattern: str, names: Sequence[str]) -> dict[str, str]:
    """The column of each class. It may spell 1.0 as 1 or True, and Very high as very_high."""
    found = fitting_columns(table, pattern)
    columns = {}
    for name in names:
        columns[name] = pattern.replace(EACH_CLASS, name)
        if not table.has(columns[name]):
            alike = [column for spelt, column in found.items() if same_class(spelt, name)]
            if not alike and sum(_slug(other) == _slug(name) for other in names) == 1:
                alike = [column for spelt, column in found.items() if _slug(spelt) == _slug(name)]
            columns[name] = alike[0] if len(alike) == 1 else columns[name]
    return columns


def positive_columns(table: Table, pattern: str, label: Label) -> list[str]:
    """The columns whose probabilities add up to that of a binary label's positive class."""
    names = dict.fromkeys([*(label.classes or ())[1:], *(label.positive_values or ())])
    columns = list(class_columns(table, pattern, list(names)).values())
    if present := [column for column in columns if table.has(column)]:
        return list(dict.fromkeys(map(table.find, present)))
    matcher = ClassMatcher(label)  # for Booleans, as in t and p_True
    found = fitting_columns(table, pattern)
    return [found[spelt] for spelt in found if matcher.declared(spelt) == 1][:1] or columns[:1]


def all_classes(table: Table, truth: str, scorers: Iterable[str]) -> list[str]:
    """The outcomes' classes, and any more that a scorer predicts or gives a probability for."""
    names = seen = distinct_classes(table, truth)
    for scorer in sorted(scorers, key=lambda column: EACH_CLASS not in column):
        more = further_columns(table, scorer, names) if EACH_CLASS in scorer else []
        names = [*names, *(more or _further_answers(table, scorer, names, seen))]
    return in_class_order(names)


def further_columns(table: Table, pattern: str, names: Sequence[str]) -> list[str]:
    """The other classes of a pattern, if their columns hold the probability that `names` lack."""
    known = list(class_columns(table, pattern, names).values())
    if not all(map(table.has, known)) or _add_up(table, known):
        return []
    taken = set(map(table.find, known))
    others = {
        it: column for it, column in fitting_columns(table, pattern).items() if column not in taken
    }
    # Another scorer's columns may fit too, as p_old_cat fits p_{class}.
    mine = {
        spelt: column
        for spelt, column in others.items()
        if not any(_slug(spelt).endswith("_" + _slug(name)) for name in [*names, *others])
    }
    return next((list(it) for it in (others, mine) if _add_up(table, [*known, *it.values()])), [])


def _further_answers(table: Table, column: str, names: list[str], seen: list[str]) -> list[str]:
    """A class that no outcome has is a wrong answer, unless it may be a right one misspelt."""
    if EACH_CLASS in column:
        return []
    answers = distinct_classes(table, column)
    matcher = ClassMatcher(
        Label.model_construct(name=column, task="multiclass", classes=tuple(names))
    )
    if not (more := [answer for answer in answers if matcher.declared(answer) is None]):
        return []
    given = {matcher.declared(answer) for answer in answers}
    unused = [name for name in seen if names.index(name) not in given]
    alike = {_slug(name) for name in names} & {_slug(answer) for answer in more}
    are_scores = any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", answer) for answer in more)
    if unused or alike or are_scores or len(more) > len(seen):
        never = f", and never {listed(unused, 5)}" if unused else ""
        raise InvalidArgument(
            "unknown_class",
            f"The column {quoted(column)} of {table.name} answers {listed(more, 5)}, which no "
            f"outcome is{never}. Write the classes as the outcomes do ({listed(seen, 5)}). If "
            "these are further classes, name every class with --class (`classes` in Python).",
        )
    return more


def fitting_columns(table: Table, pattern: str) -> dict[str, str]:
    """Each column that fits the pattern, by what it has in place of the class."""
    before, _, after = map(re.escape, pattern.partition(EACH_CLASS))
    fits = (re.fullmatch(f"{before}(.+){after}", it.strip(), re.IGNORECASE) for it in table.columns)
    return {fit[1]: table.find(fit[0]) for fit in fits if fit}


def _slug(name: str) -> str:
    """Punctuation between words is lost in a column's name. A sign, as in -1 or A+, is kept."""
    return re.sub(r"(?<=\w)[\W_]+(?=\w)", "_", fold(name))


def _add_up(table: Table, columns: list[str]) -> bool:
    shares = pl.DataFrame({str(at): try_numbers(table, it)[0] for at, it in enumerate(columns)})
    return not rows_not_adding_up(shares.drop_nulls().to_numpy()).any()
