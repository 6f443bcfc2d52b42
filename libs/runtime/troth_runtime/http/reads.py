"""The two routes that every collection has: list it, and fetch one record by id."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from pydantic import create_model

from troth_contracts.api import Page
from troth_domain.collections import Collection, R
from troth_runtime.context import ServiceContext
from troth_runtime.http.paging import Paging
from troth_runtime.http.routing import api_router, running
from troth_runtime.runtime import Runtime


async def page(
    runtime: Runtime, collection: Collection[R], paging: Paging, **filters: Any
) -> Page[R]:
    records = await runtime.current()
    found = await records.list(collection, before=paging.before, limit=paging.limit + 1, **filters)
    items = list(found[: paging.limit])
    more = len(found) > len(items)
    return Page(items=items, next_cursor=str(items[-1].position) if more else None)


def add_list(router: APIRouter, service: str, collection: Collection[Any], path: str = "") -> None:
    """It can be filtered by each of the collection's keys."""
    fields: dict[str, Any] = dict.fromkeys(collection.keys, (str | None, None))
    filters = create_model("Filters", __base__=Paging, **fields)

    async def list_records(
        context: Annotated[ServiceContext, running(service)], query: Annotated[filters, Query()]
    ) -> Any:
        given = {key: getattr(query, key) for key in collection.keys}
        return await page(context.runtime, collection, query, **given)

    model = Page[collection.model]  # type: ignore[name-defined]
    name = f"list_{collection.name}"
    about = f"The {collection.name.replace('_', ' ')} records, newest first."
    router.get(path, name=name, description=about, response_model=model)(list_records)


def add_get(
    router: APIRouter, service: str, collection: Collection[Any], id_name: str, path: str = ""
) -> None:
    async def get_record(
        context: Annotated[ServiceContext, running(service)],
        id_: Annotated[str, Path(alias=id_name)],
    ) -> Any:
        return await context.runtime.get(collection, id_)

    route = f"{path}/{{{id_name}}}"
    router.get(route, name=f"get_{collection.name}", response_model=collection.model)(get_record)


def collection_router(prefix: str, service: str, collection: Collection[Any]) -> APIRouter:
    """A router with both, for a collection whose ids are called `<name>_id`."""
    router = api_router(prefix)
    add_list(router, service, collection)
    add_get(router, service, collection, f"{collection.name}_id")
    return router
