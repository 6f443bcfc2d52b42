"""For work that needs no server, and is put on the ledger when there is one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import troth
from troth.client.connection import find_connection
from troth_contracts.errors import TrothError

if TYPE_CHECKING:
    from troth import Client


def is_configured() -> bool:
    try:
        find_connection()
    except TrothError as error:
        return error.reason != "no_server"
    return True


@contextmanager
def server() -> Iterator["Client"]:
    """A server that is configured and cannot be reached is a refusal, so that no event is lost."""
    try:
        with troth.Client() as client:
            yield client
    except TrothError as error:
        detail = f"{error.detail} To go on without the ledger, use --no-record."
        raise type(error)(error.reason, detail) from error
