"""A label says what is predicted, and how an outcome is written or derived."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from troth_contracts.base import Contract, Name, Text
from troth_metrics.catalog import Objective
from troth_metrics.scored import Task

MAX_CLASSES = 10_000


def _as_text(value: object) -> object:
    """JSON and YAML hand over the classes 0 and true as a number and a Boolean."""
    return str(value).lower() if isinstance(value, int) else value


def _sorted_set(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(values)))


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not -1e100 < ends[0] < ends[1] < 1e100:
        raise ValueError("a `range` is two numbers: the least value, then a greater one")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_rising)]
ClassName = Annotated[Name, BeforeValidator(_as_text)]
ClassValues = Annotated[
    tuple[ClassName, ...], Field(min_length=1, max_length=1000), AfterValidator(_sorted_set)
]
Days = Annotated[int, Field(ge=0, le=36_500)]
FractionalDays = Annotated[float, Field(gt=0, le=36_500)]


class LabelRule(Contract):
    """Positive when a matching event does, or does not, fall in (anchor, anchor + horizon]."""

    kind: Literal["presence", "absence"]
    horizon_days: Annotated[Days, Field(ge=1)]
    event_type: Name | None = None


class Label(Contract):
    """What is predicted, and how its outcomes are written or derived."""

    name: Name
    task: Task
    classes: Annotated[tuple[ClassName, ...], Field(max_length=MAX_CLASSES)] | None = Field(
        None, description="Binary: the negative class, then the positive (default 0 and 1)."
    )
    positive_values: ClassValues | None = Field(
        None, description="Further raw values that mean the positive class."
    )
    """Under the default classes 1 is positive too. So beside `[2]`, an outcome of 1 is
    `classes_unclear`: list it, or name the `classes`.
    """
    negative_values: ClassValues | None = Field(
        None,
        description="Further raw values that mean the negative class. Where only "
        "`positive_values` is given, every other value is negative.",
    )
    unit: Name | None = None
    """What a measure's values are counted in, such as seconds."""
    meaning: Text | None = None
    """What the values stand for, in words."""
    objective: Objective | None = None
    """Which way is better. A measure needs it."""
    clip: Annotated[float, Field(gt=0)] | None = Field(
        None, description="Bounds a regression's absolute error, or a measure's absolute value."
    )
    range: Range | None = Field(
        None, description="The least and the most that a measure or a regression's outcome can be."
    )
    """Any other value is `value_out_of_range`. It also bounds the errors of scorers whose
    predictions stay inside it.
    """
    rule: LabelRule | None = None
    """Derives the outcomes from events."""
    maturation_days: Days | FractionalDays | None = Field(None, union_mode="left_to_right")
    """How long after its anchor an outcome is known. It may be 0 or a fraction."""

    @property
    def horizon_days(self) -> float | None:
        """How long after its anchor an outcome is known. A derived label matures at its horizon."""
        return self.rule.horizon_days if self.rule else self.maturation_days

    @model_validator(mode="before")
    @classmethod
    def _default_classes(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("classes") in (None, [], ()):
            return {**fields, "classes": ("0", "1") if fields.get("task") == "binary" else None}
        return fields

    @model_validator(mode="after")
    def _fits_its_task(self) -> Self:
        only_for = {
            "classes": ("binary", "multiclass"),
            "positive_values": ("binary",),
            "negative_values": ("binary",),
            "rule": ("binary",),
            "objective": ("measure",),
            "clip": ("regression", "measure"),
            "range": ("regression", "measure"),
        }
        for field, tasks in only_for.items():
            if getattr(self, field) is not None and self.task not in tasks:
                raise ValueError(f"`{field}` is only for a {' or '.join(tasks)} label; remove it")
        if self.task == "measure" and self.objective is None:
            raise ValueError("a measure label needs its `objective`: maximize or minimize")
        if self.rule and self.maturation_days not in (None, self.rule.horizon_days):
            raise ValueError("a derived label matures at its horizon; remove `maturation_days`")
        return self

    @model_validator(mode="after")
    def _classes_are_distinct(self) -> Self:
        classes = self.classes or ()
        if len(set(classes)) < len(classes):
            raise ValueError("`classes` names a class twice")
        if self.task == "multiclass" and len(classes) < 2:
            raise ValueError("a multiclass label needs at least two `classes`")
        if self.task == "binary":
            if len(classes) != 2:
                raise ValueError("a binary label has two `classes`: negative, then positive")
            negative = {classes[0], *(self.negative_values or ())}
            if both := negative & {classes[1], *(self.positive_values or ())}:
                raise ValueError(f"{min(both)!r} cannot be both negative and positive")
        return self
