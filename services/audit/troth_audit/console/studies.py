"""Studies, and how far each has come. Nothing that these pages read holds an estimate."""

from typing import Annotated

from fastapi import Query, Response

from troth_audit.console.page_context import CurrentPage, Search
from troth_audit.console.registry import statuses
from troth_audit.console.routing import page_router
from troth_contracts.base import Id
from troth_reports.study import prospects

router = page_router()


@router.get("/console/studies")
async def list_studies(page: CurrentPage, filters: Annotated[Search, Query()]) -> Response:
    listed = await page.newest(filters.among("study.started"))
    models = [entry.data.get("model_id", "") for entry in listed.entries]
    return await page.render(
        "studies.html",
        listed=listed,
        filters=filters,
        studies=(await statuses(page, studies=listed.subjects)).studies,
        verdicts=await page.latest_naming(models, "verdict.issued", "model_id"),
    )


@router.get("/console/studies/{study_id}")
async def show_study(page: CurrentPage, study_id: Id) -> Response:
    started = await page.one(study_id, "study.started")
    model_id = started.data["model_id"]
    study = (await statuses(page, studies=[study_id])).studies.get(study_id)
    return await page.render(
        "study.html",
        started=started,
        study=study,
        prospects=prospects(study) if study else [],
        verdict=(await page.latest_naming([model_id], "verdict.issued", "model_id")).get(model_id),
    )
