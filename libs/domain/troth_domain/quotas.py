"""What one project may take of an installation. Unless an operator sets a quota, there is none."""

from collections.abc import Sequence

from pydantic import Field

from troth_contracts.base import Contract
from troth_contracts.errors import FailedPrecondition, TooLarge
from troth_contracts.files import FileRecord
from troth_contracts.studies import StudyRecord


class Quota(Contract):
    """What one project may take. Null lifts a limit that `*` sets."""

    storage_bytes: int | None = Field(default=None, ge=0)
    """Of uploads until they expire, and studies' batches. The same bytes count once, and the tables
    and reports that are made from them do not count. Past it: `storage_quota_exceeded`."""
    running_jobs: int | None = Field(default=None, ge=0)
    """Of each kind, those that wait included: evaluations, trials, backtests, injection tests,
    builds or studies. Past it: `job_quota_exceeded`."""

    def check_storage(
        self, stored: Sequence[FileRecord | StudyRecord], size: int, digest: str = ""
    ) -> None:
        files = [it for it in stored if not isinstance(it, StudyRecord) and it.status == "stored"]
        sizes = {it.digest: it.size for it in files}
        sizes |= {it.study_id: it.stored_bytes for it in stored if isinstance(it, StudyRecord)}
        used = sum(sizes.values())
        if self.storage_bytes is None or digest in sizes or used + size <= self.storage_bytes:
            return
        raise TooLarge(
            "storage_quota_exceeded",
            f"This project's files hold {used:,} of the {self.storage_bytes:,} bytes that it may "
            f"store, and this one has {size:,}. Compress it, or ask an admin to raise the "
            "project's storage_bytes in TROTH_QUOTAS.",
        )

    def check_jobs(self, kind: str, running: Sequence[str], stop: str = "troth cancel") -> None:
        """`running` has the ids of the project's running jobs of this kind."""
        if self.running_jobs is None or len(running) < self.running_jobs:
            return
        raise FailedPrecondition(
            "job_quota_exceeded",
            f"This project may run {self.running_jobs} {kind.replace('_', ' ')} jobs at once, and "
            f"has {len(running)}: {', '.join(running[:5]) or 'none'}. Nothing was spent. Wait for "
            f"one, stop one with `{stop}`, or ask an admin to raise the project's "
            "running_jobs in TROTH_QUOTAS.",
        )
