"""The steps that most calls are made of."""

import logging
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from troth.client.calls import Request, Steps
from troth.client.retries import unexpected

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=BaseModel)

_PAGE = 500


def segment(text: str) -> str:
    """Users' text as exactly one part of a path."""
    return quote(text, safe="").replace(".", "%2E")


def parse(model: type[Model], response: httpx.Response) -> Model:
    # A newer server may answer with more fields than this client knows.
    return model.model_validate(document(response), extra="ignore")


def document(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise unexpected(response) from None


def get(model: type[Model], path: str, /, **params: Any) -> Steps[Model]:
    return parse(model, (yield Request("GET", path, params)))


def post(model: type[Model], path: str, slow: bool = False, /, **fields: Any) -> Steps[Model]:
    """Fields that are None are left to the server's defaults."""
    body = {name: value for name, value in fields.items() if value is not None}
    return parse(model, (yield Request("POST", path, json=body, slow=slow)))


def pages(path: str, /, limit: int | None = None, **filters: Any) -> Steps[list[dict[str, Any]]]:
    """Follow `next_cursor` to the end of a collection, or to `limit` items."""
    items: list[dict[str, Any]] = []
    cursor = damage = None
    while limit is None or len(items) < limit:
        size = _PAGE if limit is None else min(_PAGE, limit - len(items))
        page = document((yield Request("GET", path, {**filters, "limit": size, "cursor": cursor})))
        items += page["items"]
        damage = page.get("damage", damage)
        if (cursor := page.get("next_cursor")) is None:
            break
    if damage:
        log.warning("This list may be incomplete: the ledger is damaged. %s", damage["detail"])
    return items


def listed(
    model: type[Model], path: str, /, limit: int | None = None, **filters: Any
) -> Steps[list[Model]]:
    items = yield from pages(path, limit, **filters)
    return [model.model_validate(item, extra="ignore") for item in items]
