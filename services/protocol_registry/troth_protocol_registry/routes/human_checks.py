"""/v1/human-checks."""

from fastapi import Response

from troth_contracts.api import Page
from troth_contracts.datasets import ScoresRecord
from troth_contracts.human_checks import HumanCheckRecord, HumanCheckRequest, MarksRequest
from troth_domain.human_checks import HUMAN_CHECKS
from troth_protocol_registry.context import NAME, Context
from troth_protocol_registry.event_work import Format
from troth_protocol_registry.handlers import human_checks
from troth_protocol_registry.routes.datasets import MEDIA_TYPES
from troth_runtime.http.auth import Steward
from troth_runtime.http.reads import collection_router

router = collection_router("human-checks", NAME, HUMAN_CHECKS)


@router.post("")
async def draw_subset(
    body: HumanCheckRequest, caller: Steward, context: Context
) -> HumanCheckRecord:
    """Draw the units that people mark. Asking again gives the same ones."""
    return await human_checks.draw(context, caller, body)


@router.get("/{human_check_id}/rows", response_class=Response)
async def export_subset(
    human_check_id: str, _: Steward, context: Context, format: Format = "parquet"
) -> Response:
    """The drawn cases, with an empty column for each scorer's marks."""
    content = await human_checks.subset(context, human_check_id, format)
    return Response(content, media_type=MEDIA_TYPES[format])


@router.post("/{human_check_id}/marks")
async def seal_marks(
    human_check_id: str, body: MarksRequest, caller: Steward, context: Context
) -> Page[ScoresRecord]:
    """Seal a score set of marks for each scorer. The first marks are final."""
    return Page(items=list(await human_checks.seal_marks(context, caller, human_check_id, body)))
