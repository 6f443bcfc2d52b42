"""Repeated attempts. Any artifact passes in the end, if it is judged on enough fresh holdouts.

So after a confirmatory fail, attempt k on that label is judged at alpha / (10 k (k - 1)). Those
levels add up to a tenth of alpha, however many attempts there are.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from troth_contracts.datasets import ModelRecord
from troth_contracts.errors import Unavailable
from troth_contracts.evaluations import EvaluationRecord
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.report import Standing
from troth_contracts.studies import StudyRecord


class Attempts(NamedTuple):
    """An artifact's earlier confirmatory looks, on the labels that are about to be judged."""

    failed: int = 0
    """With those whose job failed after its receipt, since such a job can be launched again."""
    running: int = 0

    @property
    def next(self) -> int | None:
        """The number of the next attempt, or None while it is judged at the declared alpha."""
        return self.failed + 1 if self.failed else None


NO_ATTEMPTS = Attempts()


def same_artifact(one: ModelRecord, other: ModelRecord) -> bool:
    """A name alone is no artifact, since a team keeps it for every model that it retrains."""
    if one.artifact_digest and other.artifact_digest:
        return one.artifact_digest == other.artifact_digest
    return one.version is not None and (one.name, one.version) == (other.name, other.version)


def share_a_label(one: Iterable[Label], other: Iterable[Label]) -> bool:
    """By name, since rewording a label's meaning gives it a new id."""
    return not {each.name.casefold() for each in one}.isdisjoint(e.name.casefold() for e in other)


def is_an_attempt(study: StudyRecord, looks: Sequence[Standing]) -> bool:
    """A study with no evaluation has had a chance of a pass, from its first look on.

    It counts as failed even while it runs, since no other attempt could wait weeks for its turn.
    """
    return any(each.confirmatory for each in looks) if looks else bool(study.failed_attempt)


def count_attempts(jobs: Iterable[EvaluationRecord], unfinished_studies: int = 0) -> Attempts:
    """An incomplete verdict is no attempt: it had no chance of a pass. A study's may have had."""
    results = [
        "fail" if job.study_id and job.overall == "incomplete" else job.overall or job.status
        for job in jobs
    ]
    failed = results.count("fail") + results.count("failed") + unfinished_studies
    return Attempts(failed, results.count("running"))


def check_none_running(attempts: Attempts) -> None:
    """Attempts that are launched together take turns, so that each knows how the last one ended."""
    if attempts.running:
        raise Unavailable(
            "earlier_attempt_running",
            "This artifact is being judged on the same label. Try again once that has a verdict.",
        )


def divisor(attempt: int) -> int:
    return 10 * attempt * (attempt - 1)


def terms_at_attempt(terms: ProtocolTerms, attempt: int | None) -> ProtocolTerms:
    """The terms, with the alpha at which this attempt is judged."""
    if attempt is None:
        return terms
    return terms.model_copy(update={"alpha": terms.alpha / divisor(attempt)})
