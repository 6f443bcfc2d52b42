"""Gate bypasses, each with the last gate result that it bore on and its suite's last baseline."""

from typing import Annotated

from fastapi import Query, Response

from troth_audit.console.page_context import CurrentPage, Search
from troth_audit.console.routing import page_router
from troth_contracts.ledger import Entry

router = page_router()


@router.get("/console/bypasses")
async def list_bypasses(page: CurrentPage, filters: Annotated[Search, Query()]) -> Response:
    listed = await page.newest(filters.among("bypass.declared"))
    results = await page.latest_naming(listed.subjects, "gate.compared", "bypass_id")
    suites = {entry.data.get("suite", "") for entry in listed.entries}
    baselines = await page.latest_with(suites, "baseline.recorded", "suite")
    replacements = {
        bypass.subject: baseline
        for bypass in listed.entries
        if (baseline := baselines.get(bypass.data.get("suite", "")))
        and _ends(baseline, bypass, results.get(bypass.subject, bypass))
    }
    return await page.render(
        "bypasses.html", listed=listed, filters=filters, results=results, replacements=replacements
    )


def _ends(baseline: Entry, bypass: Entry, last_gate: Entry) -> bool:
    """An older baseline shows nothing, since not every promotion is reported."""
    is_another = baseline.data.get("baseline_digest") != bypass.data["baseline"]
    return is_another and baseline.position > last_gate.position
