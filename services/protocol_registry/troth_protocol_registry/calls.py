"""Answering the other services, which ask over NATS."""

import asyncio
from collections.abc import Awaitable, Callable

from nats.aio.msg import Msg
from pydantic import ValidationError

from troth_contracts.base import Contract
from troth_contracts.errors import InvalidArgument, TrothError
from troth_contracts.holdouts import AccessCall, AccessRecord, Outlook
from troth_domain.commands import Caller
from troth_protocol_registry.handlers.looks import Looks
from troth_runtime.database import DATABASE_DOWN, storage_error
from troth_runtime.http.problems import problem
from troth_runtime.telemetry.traces import span


class Responder:
    """Replies to each request with what `answer` makes of it, or with the problem that it met."""

    def __init__(self, name: str, answer: Callable[[bytes], Awaitable[Contract]]) -> None:
        self._name = name
        self._answer = answer
        self._answering: set[asyncio.Task[None]] = set()

    async def receive(self, message: Msg) -> None:
        """nats-py awaits each callback in turn, so the work goes to a task."""
        task = asyncio.create_task(self._respond(message))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _respond(self, message: Msg) -> None:
        try:
            with span(self._name, (message.headers or {}).get("traceparent")):
                body = (await self._answer(message.data)).model_dump_json().encode()
        except ValidationError:
            body = bytes(problem(InvalidArgument("invalid_request", "This is no call.")).body)
        except TrothError as error:
            body = bytes(problem(error).body)
        except DATABASE_DOWN as error:
            body = bytes(problem(storage_error(error)).body)
        await message.respond(body)


async def answer_access(looks: Looks, request: bytes) -> AccessRecord | Outlook:
    """A look's receipt, or its outlook."""
    call = AccessCall.model_validate_json(request)
    if call.preview:
        return await looks.preview(call.project, call.look)
    # The service that asks has checked this caller's role already.
    return await looks.take(Caller(call.actor, "author", call.project), call.look)
