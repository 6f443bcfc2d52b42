"""Asking the protocol registry how holdouts and studies stand. Its rules alone decide that."""

from collections.abc import Iterable

import nats.errors
from pydantic import ValidationError

from troth_audit.console.page_context import PageContext
from troth_contracts.console import STATUS_SECONDS, StatusCall, Statuses
from troth_contracts.topology import STATUS_SUBJECT


async def statuses(
    page: PageContext, *, datasets: Iterable[str] = (), studies: Iterable[str] = ()
) -> Statuses:
    """Whatever the registry does not answer is left out, and the page says that it is not known."""
    call = StatusCall(project=page.project, dataset_ids=(*datasets,), study_ids=(*studies,))
    if not (call.dataset_ids or call.study_ids):
        return Statuses()
    try:
        reply = await page.audit.nats.request(
            STATUS_SUBJECT, call.model_dump_json().encode(), STATUS_SECONDS + 2
        )
        return Statuses.model_validate_json(reply.data, extra="ignore")
    except (nats.errors.Error, ValidationError):
        return Statuses()
