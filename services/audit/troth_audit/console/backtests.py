"""The list of backtests."""

from typing import Annotated

from fastapi import Query, Response

from troth_audit.console.listing import EntryFilter
from troth_audit.console.page_context import CurrentPage, ListFilters
from troth_audit.console.routing import page_router
from troth_contracts.base import Id

router = page_router()

STATES = (
    *("backtest.requested", "backtest.failed", "backtest.completed"),
    *("scoring.requested", "scoring.sealed"),
)
"""The last of these says how a backtest stands."""


class BacktestFilters(ListFilters):
    model: Id | None = None


@router.get("/console/backtests")
async def list_backtests(
    page: CurrentPage, filters: Annotated[BacktestFilters, Query()]
) -> Response:
    model = filters.model and await page.one(filters.model, "model.registered")
    # A full book is requested again after each cutoff's scores.
    listed = await page.newest(
        EntryFilter(type=STATES[0], mentions=filters.model, only_first=True, before=filters.before)
    )
    states = await page.latest_about(listed.subjects, *STATES, "backtest.progressed")
    return await page.render(
        "backtests.html", listed=listed, filters=filters, states=states, model=model
    )
