"""The report of a verdict, a trial or a backtest, and its downloads."""

import asyncio
from typing import Literal

from fastapi import Response

from troth_audit.console import backtests
from troth_audit.console.page_context import CurrentPage, PageContext
from troth_audit.console.routing import page_router
from troth_contracts.backtests import BacktestReport
from troth_contracts.base import Id
from troth_contracts.errors import FailedPrecondition
from troth_contracts.events import kind_of
from troth_contracts.ledger import Entry
from troth_contracts.report import Report
from troth_reports.backtest.html import backtest_section
from troth_reports.verdict.decision import OnRecord, decide
from troth_reports.verdict.export import report_csv
from troth_reports.verdict.html import decision_section, report_section

router = page_router()

_EVALUATION = (
    *("evaluation.requested", "evaluation.failed", "verdict.issued"),
    *("trial.requested", "trial.failed", "trial.completed"),
)


@router.get("/console/reports/{report_id}")
async def show_report(page: CurrentPage, report_id: Id) -> Response:
    """A verdict or a trial. One that has no report yet says how far it has come."""
    entry = await page.one(report_id, *_EVALUATION)
    if "report_fingerprint" not in entry.data:
        return await page.render("report.html", entry=entry)
    record = await _on_record(page, entry)
    report = await asyncio.to_thread(Report.model_validate_json, await _stored(page, entry))
    return await page.render(
        "report.html",
        entry=entry,
        decision=decision_section(decide(report, record)),
        section=await asyncio.to_thread(report_section, report, record),
    )


@router.get("/console/reports/{report_id}/report.{ending}")
async def download_report(
    page: CurrentPage, report_id: Id, ending: Literal["csv", "json"]
) -> Response:
    entry = await page.one(report_id, *_EVALUATION)
    record, stored = await _on_record(page, entry), await _stored(page, entry)
    if ending == "json":
        return _download(stored, f"{report_id}.json", "application/json")
    flat = await asyncio.to_thread(lambda: report_csv(Report.model_validate_json(stored), record))
    return _download(flat, f"{report_id}.csv", "text/csv")


@router.get("/console/backtests/{backtest_id}")
async def show_backtest(page: CurrentPage, backtest_id: Id) -> Response:
    entry, section = await page.one(backtest_id, *backtests.STATES), None
    if "report_fingerprint" in entry.data:
        stored = await _stored(page, entry)
        section = await asyncio.to_thread(
            lambda: backtest_section(BacktestReport.model_validate_json(stored))
        )
    return await page.render("report.html", entry=entry, section=section)


@router.get("/console/backtests/{backtest_id}/report.json")
async def download_backtest(page: CurrentPage, backtest_id: Id) -> Response:
    stored = await _stored(page, await page.one(backtest_id, *backtests.STATES))
    return _download(stored, f"{backtest_id}.json", "application/json")


async def _on_record(page: PageContext, entry: Entry) -> OnRecord:
    data = entry.data
    protocol_id, dataset_id = data.get("protocol_id", ""), data.get("dataset_id", "")
    withdrawal = (await page.latest_about([protocol_id], "protocol.withdrawn")).get(protocol_id)
    naming = await page.latest_about([dataset_id], "dataset.built", "dataset.requested")
    return OnRecord(
        report_id=entry.subject,
        dataset=naming[dataset_id].data.get("name") if naming else None,
        position=entry.position if kind_of(entry.type) == "verdict.issued" else None,
        withdrawal=withdrawal.data.get("reason", "") if withdrawal else None,
        untrusted_references=bool(data.get("artifact_digest"))
        and data.get("trusted_references") is False,
    )


async def _stored(page: PageContext, entry: Entry) -> bytes:
    """The entry is proved and the blob hashed again, so neither store can change a report."""
    if "report_fingerprint" not in entry.data:
        raise FailedPrecondition(
            "no_report", f"{entry.subject} has no report: it is still running, or has failed."
        )
    await page.require_intact()
    return await asyncio.to_thread(page.audit.blobs.get, entry.data["report_fingerprint"])


def _download(content: bytes, name: str, media_type: str) -> Response:
    saved_as = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=saved_as, media_type=media_type)
