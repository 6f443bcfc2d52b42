"""Why a job has no result, in words."""

_CAUSES = {
    "timeout": "it ran past the deadline for a job (TROTH_JOB_DEADLINE_SECONDS). If it was waiting "
    "for scores, nobody ran `troth score` in time",
    "cancelled": "someone cancelled it",
    "worker_died": "its worker died at every attempt, most often for lack of memory",
    "storage_unavailable": "the database or the blob store could not be reached",
    "internal_error": "of a fault in Troth. The service's log says where",
    "blob_altered": "a stored table no longer matches its fingerprint. Restore it from a backup",
    "blob_missing": "a stored table is missing. Restore it from a backup",
    "memory_budget_exceeded": "it needed more memory than a worker may take. Give the service more",
    "memory_busy": "other jobs held the worker's memory at every attempt",
}


def why_failed(reason: str | None) -> str:
    """A sentence for a failed job's `reason`, which ends with the code itself."""
    code = (reason or "").removeprefix("job_failed:")
    cause = _CAUSES.get(code, f"its inputs were refused: {code.replace('_', ' ')}")
    return f"It stopped because {cause} ({reason})."
