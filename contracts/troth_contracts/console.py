"""What the console exchanges with programs. Its pages are for people, and are no contract."""

from troth_contracts.base import DEFAULT_PROJECT, Contract, Id, InProject
from troth_contracts.holdouts import HoldoutStatus
from troth_contracts.studies import Study

SIGN_IN_LINK_MINUTES = 10
STATUS_SECONDS = 3
"""After this long, the registry answers with what it has."""


class SignInLink(Contract, defer_build=False):
    path: str
    """From the server's root. It signs one browser in, once."""


class StatusCall(Contract):
    project: InProject = DEFAULT_PROJECT
    dataset_ids: tuple[Id, ...] = ()
    study_ids: tuple[Id, ...] = ()


class Statuses(Contract):
    holdouts: dict[Id, HoldoutStatus] = {}
    """By dataset."""
    studies: dict[Id, Study] = {}
