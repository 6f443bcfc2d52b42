"""The names of a canonical table's columns: a role, a colon and a key, as in `label:churn`.

These names are stored and fingerprinted, so a role's spelling never changes.
"""

from collections.abc import Iterable
from enum import StrEnum

WEIGHT = "weight"
"""The column of row weights. They may follow the outcomes, so they go out only with them."""


class Role(StrEnum):
    """What a column holds. The key is a label's id or, for a slice or feature, the user's name."""

    LABEL = "label"
    OUTCOME_AT = "outcome_at"
    SETTLED = "settled"
    SLICE = "slice"
    FEATURE = "feature"
    SCORE = "score"
    CLASS = "class"
    PROBABILITY = "probability"
    SAMPLES = "samples"
    """How many passes and fails a measure's score is the mean of: 0 for a mean of other values."""

    @property
    def prefix(self) -> str:
        return f"{self.value}:"

    def column(self, key: str) -> str:
        return self.prefix + key

    def key(self, column: str) -> str:
        return column.removeprefix(self.prefix)

    def columns(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that have this role, in their order."""
        return [name for name in names if name.startswith(self.prefix)]

    def keys(self, names: Iterable[str]) -> list[str]:
        """The keys of those of `names` that have this role."""
        return [self.key(name) for name in self.columns(names)]


def probability_column(label_id: str, class_index: int) -> str:
    return Role.PROBABILITY.column(f"{label_id}:{class_index}")


def answer_columns(names: Iterable[str], label_id: str | None = None) -> list[str]:
    """Those of `names` that hold a scorer's answers, for all labels, or for one in class order."""
    prefixes = (Role.SCORE.prefix, Role.CLASS.prefix, Role.PROBABILITY.prefix)
    answers = [name for name in names if name.startswith(prefixes)]
    if label_id is None:
        return answers
    single = (Role.SCORE.column(label_id), Role.CLASS.column(label_id))
    by_class = Role.PROBABILITY.column(f"{label_id}:")
    found = [name for name in answers if name in single or name.startswith(by_class)]
    return sorted(found, key=lambda name: (len(name), name))
