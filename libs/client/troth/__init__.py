"""Pre-registered model evaluation, with verdicts that anyone can verify.

The public API is the names in `__all__`, `troth.mlflow`, and whatever else the manual shows. Every
other module, and every `troth_*` package, is private and may change in any release.

Each name is imported on first use, to keep start-up quick.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from troth import installation
from troth_contracts.errors import (
    DataLoss,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    TooLarge,
    TrothError,
    Unauthenticated,
    Unavailable,
)

if TYPE_CHECKING:
    from troth import gate
    from troth.auditing.verifying import verify
    from troth.client.clients import AsyncClient, Client
    from troth.local.compare.arrays import compare
    from troth.local.leaderboard.api import leaderboard
    from troth.local.plan import plan
    from troth.local.run.runner import run
    from troth.subscribing import subscribe

__all__ = [
    "AsyncClient",
    "Client",
    "DataLoss",
    "FailedPrecondition",
    "InvalidArgument",
    "NotFound",
    "PermissionDenied",
    "TooLarge",
    "TrothError",
    "Unauthenticated",
    "Unavailable",
    "compare",
    "gate",
    "leaderboard",
    "plan",
    "run",
    "subscribe",
    "verify",
]

_HOMES = {
    "AsyncClient": "troth.client.clients",
    "Client": "troth.client.clients",
    "compare": "troth.local.compare.arrays",
    "leaderboard": "troth.local.leaderboard.api",
    "plan": "troth.local.plan",
    "run": "troth.local.run.runner",
    "subscribe": "troth.subscribing",
    "verify": "troth.auditing.verifying",
}

installation.refuse_mixed_releases(os.path.dirname(__path__[0]))  # noqa: PTH120


def __getattr__(name: str) -> Any:
    if name in ("compare", "leaderboard", "plan", "run"):
        installation.require_whole(f"troth.{name}")
    if name == "gate":
        return import_module("troth.gate")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'troth' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
