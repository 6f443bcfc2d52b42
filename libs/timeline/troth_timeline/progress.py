"""How a long job says where it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the name of the step that begins, and the share of the job that is done."""


def silently(step: str, done: float) -> None:
    """For a caller who does not watch."""
