"""Whatever stopped a page, as a refusal that a person can read."""

import logging
from collections.abc import Mapping
from typing import Any

import asyncpg
from fastapi.exceptions import RequestValidationError

from troth_contracts.errors import DataLoss, InvalidArgument, NotFound, TrothError, Unavailable
from troth_runtime.database import DATABASE_DOWN

log = logging.getLogger(__name__)


def refusal_for(error: Exception) -> TrothError | None:
    """None for a fault in Troth, which is logged."""
    if isinstance(error, TrothError):
        return error
    if isinstance(error, RequestValidationError):
        return _wrong_address(error.errors()[0])
    if isinstance(error, asyncpg.DataError):
        return DataLoss(
            "entry_altered",
            "The database cannot read one of the entries that this page needs. The Ledger page "
            "says which, once the background scan has reached it.",
        )
    if isinstance(error, (*DATABASE_DOWN, asyncpg.PostgresError)):
        log.warning("A page could not be read: %s", type(error).__name__)
        return Unavailable(
            "database_unreachable", "The ledger's database does not answer. Try again shortly."
        )
    log.error("A page failed", exc_info=error)
    return None


def _wrong_address(problem: Mapping[str, Any]) -> TrothError:
    place, name = problem["loc"][:2]
    given = f"“{str(problem['input'])[:80]}”"
    if problem["type"] == "string_pattern_mismatch":
        return NotFound(
            "id_not_found",
            f"{given} is not an id, which is three letters, “_” and 32 more characters. Check "
            "that the link was copied whole, or search for it by name.",
        )
    if place == "path":
        return no_such_page()
    wanted = (
        "is not a date such as 2026-03-31"
        if problem["type"].startswith("date")
        else "is too long"
        if problem["type"] == "string_too_long"
        else "is not a value that this page takes"
    )
    return InvalidArgument("invalid_request", f"In the address, {name} is {given}, which {wanted}.")


def no_such_page() -> NotFound:
    return NotFound("no_such_page", "The console has no such page. Choose one from the menu.")
