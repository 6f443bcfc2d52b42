"""Getting an outside authority's timestamps on checkpoints. No append ever waits for this."""

import asyncio
import logging
import time
from datetime import datetime

import httpx

from troth_audit import timestamps, tree
from troth_audit.database import Database
from troth_audit.signing import CheckpointSigner
from troth_ledger import rfc3161
from troth_ledger.notes import Unproved
from troth_ledger.timestamps import MAX_RESPONSE_BYTES, Dated

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 10
_RECEIPT_SECONDS = 3


class Timestamper:
    """Has the head timestamped when the ledger has grown, at most once in `interval` seconds."""

    def __init__(
        self,
        database: Database,
        signer: CheckpointSigner,
        http: httpx.AsyncClient,
        url: str,
        interval: float,
    ) -> None:
        self._database, self._signer = database, signer
        self._http, self._url, self._interval = http, url, interval
        self._due = 0.0
        self._failure: str | None = None
        self._uncovered: tuple[int, datetime] | None = None
        self._progress = asyncio.Condition()

    def waiting_seconds(self) -> float:
        """The age of the oldest entry that has no timestamp, or 0."""
        return max(time.time() - self._uncovered[1].timestamp(), 0) if self._uncovered else 0

    async def keep_up(self) -> None:
        self._uncovered = await timestamps.first_uncovered(self._database)
        if not self._uncovered or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._interval
        try:
            await self._stamp_head()
        except Unproved as error:
            self._note(str(error))
        else:
            self._note(None)
            self._uncovered = await timestamps.first_uncovered(self._database)
        async with self._progress:
            self._progress.notify_all()

    async def hurry(self, position: int) -> None:
        """For a receipt: give this entry a few seconds to get its timestamp, ahead of its turn."""
        try:
            async with asyncio.timeout(_RECEIPT_SECONDS), self._progress:
                while found := await timestamps.first_uncovered(self._database):
                    if found[0] > position:
                        return
                    self._due = 0.0
                    await self._progress.wait()
                    if self._failure:
                        return
        except TimeoutError:
            return

    async def _stamp_head(self) -> None:
        checkpoint, note = await self._signer.checkpoint()
        request, nonce = rfc3161.request_for(note.encode())
        response = await self._post(request)
        found = Dated(checkpoint, rfc3161.claimed_time(response, note.encode(), nonce))
        async with self._database.connection() as connection:
            # Receipts carry the earliest timestamp, so one that is too early would spoil them all.
            head = await tree.head_at(connection, checkpoint.size)
            found.require_after(head.position, head.time)
            await timestamps.add(connection, found, note, response)

    async def _post(self, request: bytes) -> bytes:
        headers = {"Content-Type": "application/timestamp-query"}
        body = b""
        try:
            # httpx's timeouts are for each read, so an answer that drips would never meet one.
            async with (
                asyncio.timeout(_ANSWER_SECONDS),
                self._http.stream("POST", self._url, content=request, headers=headers) as answer,
            ):
                if not answer.is_success:
                    raise Unproved(f"The authority answered with status {answer.status_code}.")
                async for chunk in answer.aiter_bytes():
                    if len(body := body + chunk) > MAX_RESPONSE_BYTES:
                        raise Unproved("The answer is too long to be a timestamp.")
        except (TimeoutError, httpx.HTTPError) as error:
            # An error's text may hold the URL, and a URL may hold a secret.
            raise Unproved(f"The authority did not answer: {type(error).__name__}.") from None
        return body

    def _note(self, failure: str | None) -> None:
        if failure and failure != self._failure:
            log.warning("No timestamp was got from TROTH_TIMESTAMP_URL. %s", failure)
        elif self._failure and not failure:
            log.warning("Timestamps are arriving again.")
        self._failure = failure
