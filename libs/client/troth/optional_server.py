"""For work that needs no server, and is put on the ledger when there is one."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from troth.client.connection import find_connection
from troth_contracts.errors import TrothError

if TYPE_CHECKING:
    from troth import Client


def if_configured(record: Callable[["Client"], object]) -> None:
    """A server that is configured and cannot be reached is a refusal, so that no event is lost."""
    try:
        connection = find_connection()
        from troth import Client

        with Client(connection.url, connection.token) as client:
            record(client)
    except TrothError as error:
        if error.reason != "no_server":
            detail = f"{error.detail} To go on without the ledger, use --no-record."
            raise type(error)(error.reason, detail) from error
