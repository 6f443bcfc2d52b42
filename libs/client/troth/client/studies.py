"""Studies: predictions that are sealed first, and judged as their outcomes arrive."""

import time
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any, Unpack

from troth.client.calls import Request, Steps, call
from troth.client.datasets import ReadArguments
from troth.client.names import Ref, matches, name_and_version, only, resolve, unknown
from troth.client.steps import get, listed, parse, post
from troth.client.uploads import TableLike, sent, uploaded
from troth_contracts.columns import Holds
from troth_contracts.errors import InvalidArgument
from troth_contracts.files import FileRecord
from troth_contracts.locations import is_url
from troth_contracts.studies import Study, StudyRecord, StudyUpdate

_LONG_POLL_SECONDS = 20.0


class StudyCalls:
    @call
    def start_study(
        self,
        name: str,
        protocol: Ref | None = None,
        *,
        model: str,
        artifact_digest: str | None = None,
        configuration: Any = None,
    ) -> Steps[Study]:
        """Start judging a model under a `before_outcomes` protocol, by default the only one.

        `name` is the study's own. `model` is `NAME[@VERSION]`, and names its column of predictions.
        `artifact_digest` is what a rollout asks about, and `configuration` is held to the
        protocol's `candidates`.

        >>> client.start_study("march", "challenger", model="gbdt", artifact_digest="sha256:...")
        """
        if protocol is None:
            rows = [
                it
                for it in (yield from matches("protocols", None))
                if it["terms"].get("sequential")
            ]
            if not rows:
                raise (yield from unknown("protocols", None))
            protocol = only("protocols", None, rows)
        model, version = name_and_version(model)
        return (
            yield from post(
                Study,
                "/v1/studies",
                name=name,
                protocol_id=(yield from resolve("protocols", protocol)),
                model=model,
                version=version,
                artifact_digest=artifact_digest,
                configuration=configuration,
            )
        )

    @call
    def add_predictions(
        self,
        study: Ref,
        table: TableLike,
        *,
        entity: str | None = None,
        anchor: str | None = None,
        columns: Mapping[str, str] | None = None,
        holds: Holds | None = None,
        independent: bool = False,
        **reading: Unpack[ReadArguments],
    ) -> Steps[StudyUpdate]:
        """Seal a batch of predictions, with a column for each scorer. They are final.

        A row's key is its `entity`, and its `anchor` if entities recur. Both are by default as in
        the first batch. `columns` gives a scorer's column where it has another name. `holds` and
        `independent` are as for `add_scores` and `add_dataset`. Rows that the study has already
        change nothing, so a batch is safe to send again.

        >>> client.add_predictions("march", "today.csv", entity="customer").added
        """
        options = {"entity": entity, "anchor": anchor, "holds": holds, "independent": independent}
        study_id = yield from resolve("studies", study)
        return (
            yield from _batch(f"{study_id}/predictions", table, columns, {**options, **reading})
        )

    @call
    def add_outcomes(
        self,
        study: Ref,
        table: TableLike | None = None,
        *,
        entity: str | None = None,
        anchor: str | None = None,
        outcome_at: str | None = None,
        columns: Mapping[str, str] | None = None,
        skip_unsealed: bool = False,
        complete_through: datetime | date | str | None = None,
        rest: str | int | bool | None = None,
        **reading: Unpack[ReadArguments],
    ) -> Steps[StudyUpdate]:
        """Supply outcomes, in any order and any number of batches. It takes a steward.

        `entity` and `anchor` are the key columns, by default named as with the predictions. Each
        label's column has its name, unless `columns` gives another. `outcome_at` is the column of
        when each outcome happened. `skip_unsealed` allows rows that have no prediction.

        With `complete_through`, every row that had matured by then and still has no outcome gets
        the class `rest`, or "unknown". The table may then be left out.

        >>> client.add_outcomes("march", "churned.csv", complete_through="2026-04-30", rest=0)
        """
        if (complete_through is None) != (rest is None) or (table is None and rest is None):
            raise InvalidArgument(
                "outcomes_required",
                "Give a table of outcomes, or --complete-through with --rest, or all three.",
            )
        study_id = yield from resolve("studies", study)
        supplied = None
        if table is not None:
            options = {"entity": entity, "anchor": anchor, "outcome_at": outcome_at, **reading}
            options["skip_unsealed"] = skip_unsealed
            supplied = yield from _batch(f"{study_id}/outcomes", table, columns, options)
            if rest is None:
                return supplied
        closed = yield from post(
            StudyUpdate,
            f"/v1/studies/{study_id}/close",
            complete_through=complete_through,
            rest=rest,
            timezone=reading.get("timezone"),
        )
        counts = {"added", "repeated", "left_out", "already_closed"}
        return closed.model_copy(update=supplied.model_dump(include=counts) if supplied else {})

    @call
    def study(self, study: Ref | None = None, *, wait: bool | float = False) -> Steps[Study]:
        """A study's progress, and never an estimate. With no name, that of the only study.

        `wait=True` returns once Troth has done all that it can: the study has ended, or it needs
        more predictions, outcomes or time. A number waits up to that many seconds for its end.

        >>> client.evaluation(client.study("march", wait=True).report_id).report
        """
        path = f"/v1/studies/{(yield from resolve('studies', study))}"
        deadline = time.monotonic() + (float("inf") if wait is True else wait)
        while True:
            asked = time.monotonic()
            seconds = round(max(0.0, min(deadline - asked, _LONG_POLL_SECONDS)), 3)
            found = yield from get(Study, path, wait=seconds, until_idle=wait is True or None)
            is_idle = wait is True and found.is_idle
            if found.status != "running" or is_idle or time.monotonic() >= deadline:
                return found

    @call
    def studies(self, /, *, limit: int | None = None, **filters: str) -> Steps[list[StudyRecord]]:
        """Studies, newest first: all, or `limit` of them.

        Filter by `name`, `status`, `protocol_id`, `model_id` or `artifact_digest`.

        >>> client.studies(status="running")
        """
        return listed(StudyRecord, "/v1/studies", limit, **filters)

    @call
    def stop_study(self, study: Ref, *, reason: str | None = None) -> Steps[Study]:
        """End a study with no verdict. From its first look on, that is a failed attempt.

        The `reason` is kept on the ledger.

        >>> client.stop_study("march", reason="The feature store was wrong.")
        """
        path = f"/v1/studies/{(yield from resolve('studies', study))}/stop"
        return (yield from post(Study, path, reason=reason))


def _batch(
    route: str, table: TableLike, columns: Mapping[str, str] | None, options: Mapping[str, Any]
) -> Steps[StudyUpdate]:
    query = {**options, "column": [f"{name}={it}" for name, it in (columns or {}).items()]}

    def send(path: Path | None, name: str) -> Steps[StudyUpdate]:
        request = Request("POST", f"/v1/studies/{route}", query | {"name": name}, upload=path)
        return parse(StudyUpdate, (yield request))

    if is_url(table):
        table = yield from uploaded(table)
    if isinstance(table, FileRecord):
        query["file_id"] = table.file_id
        return (yield from send(None, table.name))
    return (yield from sent(table, send))
