"""Progress reports from a long job."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")

Progress = Callable[[str, float], None]
"""Takes the name of the step that begins, and the share of the job that is done."""


def no_progress(step: str, done: float) -> None:
    """Discards a progress report."""


def tracked(
    results: Iterable[_T], count: int, progress: Progress, step: str, start: float, end: float
) -> Iterator[_T]:
    """`count` results of one step, which takes the job from the share `start` to `end`."""
    progress(step, start)
    for done, result in enumerate(results, 1):
        progress(step, start + (end - start) * done / count)
        yield result
