"""Receipts for every reading or handing out of outcomes."""

from typing import Literal

from troth_contracts.base import DEFAULT_PROJECT, Contract, Id, InProject, Name, Seed, Text
from troth_contracts.columns import Split
from troth_contracts.events import Event, Recorded
from troth_contracts.report import Standing

HOLDOUTS = "holdouts"
"""The one aggregate of all receipts. It gives them one order, so exactly one look is first."""

Purpose = Literal[
    "confirmatory", "backtest", "development", "tuning", "verification", "winnability"
]


class Look(Contract):
    """What someone is about to see. `access_id` comes from its inputs, which get one receipt."""

    access_id: Id
    dataset_id: Id | None
    """Null for an outside look at a whole holdout."""
    partition: Split = "test"
    purpose: Purpose
    job_id: Id | None = None
    protocol_id: Id | None = None
    model_id: Id | None = None
    seed: Seed | None = None
    scores_ids: tuple[Id, ...] = ()
    outside: bool = False
    note: Text | None = None
    in_steps: bool | None = None
    """Test targets went out in steps for `model_id`, and later ones show earlier outcomes."""

    def cannot_have_shaped(self, scorer_id: str, *, in_steps: bool | None, earlier: bool) -> bool:
        """Whether a score set is safe from this look, having come from its steps or before them."""
        return bool(self.in_steps and (earlier or (in_steps and scorer_id == self.model_id)))


class _Access(Look):
    dataset_id: Id | None = None
    holdout_id: Name
    ordinal: int
    """Its place among the accesses of this holdout, from 1."""
    standing: Standing
    """What had been seen before it."""


class HoldoutAccessed(_Access, Event):
    kind = "holdout.accessed"
    about = "access_id"
    shared_aggregate = HOLDOUTS


class AccessRecord(_Access, Recorded):
    returned: bool = False
    """Its evaluation showed no figure, so it does not count as a look."""


class OutsideLookRequest(Contract):
    purpose: Literal["development", "tuning", "verification"] = "development"
    partition: Split = "test"
    dataset_id: Id | None = None
    note: Text | None = None


class Outlook(Contract):
    """The standing that a look would have now. Asking spends nothing."""

    standing: Standing
    fresh: bool
    """The test targets are unspent, so this look would spend them."""


class HoldoutStatus(Contract):
    """What the next evaluation on a dataset would find, whichever model it is of."""

    state: Literal["fresh", "spent", "spent_for_new_scores", "of_a_study", "no_test_rows"]
    standing: Standing | None = None
    """That of scores which are sealed now. It names no look of another project."""
    looks_left_under: tuple[Id, ...] = ()
    """Protocols whose `looks` still pay for scores that were sealed before their first."""
    spent_by_steps: bool = False
    """Only by going out in steps, which spends nothing for the scores that they cannot shape."""


class AccessCall(Contract):
    """A service asks the registry for a receipt, or with `preview` only for the outlook."""

    look: Look
    actor: str
    project: InProject = DEFAULT_PROJECT
    preview: bool = False
