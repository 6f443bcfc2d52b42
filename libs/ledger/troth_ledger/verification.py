"""The result of verifying: numbered steps, and what still rests on the ledger's word alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from troth_ledger.notes import Unproved


@dataclass
class Step:
    number: int
    name: str
    ok: bool = True
    detail: str = ""


@dataclass
class ExistedBy:
    """An authority's word that the entry at this position, and all before it, existed by then."""

    position: int
    time: str
    type: str | None = None
    subject: str | None = None


@dataclass
class Verification:
    """What a check found. It is `ok`, and true, only if every step held and covered the whole file.

    An `inconclusive` file failed no step, but is not `ok` either: anyone could have written it.
    """

    kind: str
    schema_version: int = 1
    ok: bool = True
    inconclusive: bool = False
    summary: str = ""
    first_bad_position: int | None = None
    steps: list[Step] = field(default_factory=list)
    not_proved: list[str] = field(default_factory=list)
    existed_by: list[ExistedBy] = field(default_factory=list)
    """With a timestamp root: each entry of a receipt, or each timestamp of an export."""

    def __bool__(self) -> bool:
        return self.ok

    def unauthenticated(self, summary: str, *not_proved: str) -> None:
        self.ok, self.inconclusive, self.summary = False, True, summary
        self.not_proved += not_proved

    @contextmanager
    def step(self, name: str) -> Iterator[Step]:
        """The block raises `Unproved`, or sets the step's `detail` to what it has proved."""
        step = Step(len(self.steps) + 1, name)
        self.steps.append(step)
        try:
            yield step
        except Unproved as error:
            step.ok, step.detail = False, str(error)
            self.ok, self.first_bad_position = False, error.position
            where = f" at position {error.position}" if error.position else ""
            self.summary = f"FAILED{where}: step {step.number}, {name}."
            self.not_proved, self.existed_by = [], []
            raise
