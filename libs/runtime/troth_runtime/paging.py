"""The query parameters of every list and of every job."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query


@dataclass(frozen=True)
class Paging:
    limit: int
    before: int | None


async def _paging(
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, Query(pattern=r"^[1-9][0-9]{0,17}$")] = None,
) -> Paging:
    return Paging(limit, int(cursor) if cursor else None)


Paged = Annotated[Paging, Depends(_paging)]
Wait = Annotated[
    float, Query(ge=0, le=3600, description="Seconds to wait for the job to end before answering.")
]
