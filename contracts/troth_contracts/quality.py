"""A quality policy: bounds on a local run's primary metric."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from troth_contracts.base import Contract, Name
from troth_contracts.protocol import Unordered

QualityOutcome = Literal["pass", "fail", "investigate"]
RuleKind = Literal[
    "value",
    "interval",
    "sample_size",
    "absolute_regression",
    "relative_regression",
    "paired_improvement",
    "worst_slice",
    "slice",
]
Bound = Annotated[float, Field(strict=True)]

_EITHER = {"at_least", "at_most"}
# For each kind: the bounds of which it needs one, the other fields that it needs, and its options.
_FIELDS: dict[RuleKind, tuple[set[str], set[str], set[str]]] = {
    "value": (_EITHER, set(), set()),
    "interval": (_EITHER, set(), set()),
    "sample_size": ({"at_least"}, set(), set()),
    "absolute_regression": ({"at_most"}, set(), {"baseline"}),
    "relative_regression": ({"at_most"}, set(), {"baseline"}),
    "paired_improvement": ({"above"}, set(), set()),
    "worst_slice": (_EITHER, {"slice"}, set()),
    "slice": (_EITHER, {"slice", "value"}, set()),
}


class QualityRule(Contract):
    """A bound on the primary metric.

    It gives `investigate` when its evidence is missing: unscored rows, too few units, an absent
    label, no reference, or a relative rule on a baseline of zero. `fail` outranks `investigate`,
    which outranks `pass`.
    """

    kind: RuleKind
    """What must hold, and the fields that say so:

    - `value`: the value is within `at_least` and `at_most`.
    - `interval`: the whole interval is.
    - `sample_size`: `at_least` that many units have every outcome and score.
    - `absolute_regression`: the loss from `baseline` is `at_most` that much.
    - `relative_regression`: the same, over the baseline's magnitude. `at_most: -0.05` asks for 5%
      better.
    - `paired_improvement`: the paired interval's lower end is `above` that much.
    - `worst_slice`: every label of the `slice` is within `at_least` and `at_most`.
    - `slice`: its label `value` is.
    """
    metric: Name | None = Field(default=None, description="If given, the primary metric.")
    at_least: Bound | None = None
    at_most: Bound | None = None
    above: Bound | None = Field(default=None, description="For the paired interval's lower end.")
    baseline: Bound | None = Field(default=None, description="Default: the reference's value.")
    slice: Name | None = None
    value: Name | None = None

    @model_validator(mode="after")
    def _has_the_fields_of_its_kind(self) -> Self:
        bounds, needed, optional = _FIELDS[self.kind]
        given = {name for name, value in self if value is not None} - {"kind", "metric"}
        if extra := given - bounds - needed - optional:
            raise ValueError(f"a {self.kind} rule takes no `{min(extra)}`")
        if not given & bounds:
            raise ValueError(f"a {self.kind} rule needs `{'` or `'.join(sorted(bounds))}`")
        if absent := needed - given:
            raise ValueError(f"a {self.kind} rule needs `{min(absent)}`")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("`at_least` is above `at_most`, so nothing could pass")
        return self


QualityPolicy = Annotated[Unordered[QualityRule], Field(min_length=1)]


class RuleResult(Contract):
    rule: QualityRule
    result: QualityOutcome
    observed: float | None = None
    detail: str


class QualityResult(Contract):
    result: QualityOutcome
    rules: tuple[RuleResult, ...]
