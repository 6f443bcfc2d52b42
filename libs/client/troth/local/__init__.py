"""Local runs: a private table under a versioned definition, with no server."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from troth.local.running import run

__all__ = ["run"]


def __getattr__(name: str) -> Any:
    # Verifying a receipt should not have to load the statistics.
    if name == "run":
        from troth.local.running import run

        return run
    raise AttributeError(name)
