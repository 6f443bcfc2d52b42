"""Snapshots of event files, and the datasets that are built from them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from troth.client.bound_columns import Bound
from troth.client.calls import Request, Steps, call
from troth.client.datasets import ReadArguments, format_of
from troth.client.jobs import result_of
from troth.client.names import Ref, resolve
from troth.client.protocols import ProtocolCalls, bind_labels, labels_by_id
from troth.client.steps import listed, post
from troth.client.uploads import TableLike, upload, uploaded
from troth.installation import require_polars
from troth_contracts.columns import Split, TemporalPlan
from troth_contracts.datasets import DatasetRecord
from troth_contracts.event_data import SnapshotRecord

if TYPE_CHECKING:
    import polars as pl
_SLOW_BYTES = 500_000_000


class EventDataCalls:
    @call
    def add_snapshot(
        self,
        tables: TableLike | list[TableLike],
        *,
        entity: str,
        time: str,
        type: str | None = None,
        value: str | None = None,
        name: str | None = None,
        complete_through: datetime | date | str | float | None = None,
        **reading: Unpack[ReadArguments],
    ) -> Steps[SnapshotRecord]:
        """Pin one event table, or a list of them. The same events again return the first record.

        `entity`, `time`, `type` and `value` name columns, and `name` the snapshot.
        `complete_through` says that the tables hold every event up to that time. For numeric times,
        give `time_unit="cycles"` or "steps".

        >>> client.add_snapshot("events/", entity="customer", time="at", timezone="UTC")
        """
        files = []
        for table in tables if isinstance(tables, list) else [tables]:
            files.append((yield from uploaded(table, Bound([entity, time, type, value]))))
        return (
            yield from post(
                SnapshotRecord,
                "/v1/snapshots",
                sum(file.size for file in files) > _SLOW_BYTES,
                name=name,
                file_ids=[file.file_id for file in files],
                columns={"entity": entity, "time": time, "type": type, "value": value},
                complete_through=complete_through,
                **reading,
            )
        )

    @call
    def snapshots(
        self, /, *, limit: int | None = None, **filters: str
    ) -> Steps[list[SnapshotRecord]]:
        """Snapshots, newest first: all, or `limit` of them. Filter by `name`.

        >>> client.snapshots(name="events")
        """
        return listed(SnapshotRecord, "/v1/snapshots", limit, **filters)

    @call
    def build_dataset(
        self,
        snapshot: Ref | None = None,
        *,
        start: datetime | date | str | float,
        end: datetime | date | str | float,
        name: str | None = None,
        labels: Sequence[str] = (),
        protocol: Ref | None = None,
        every: str | int | None = None,
        active_within: str | int | None = None,
        test: float | None = None,
        validation: float | None = None,
        temporal_plan: TemporalPlan | Mapping[str, Any] | None = None,
        observations: Mapping[str, TableLike] | None = None,
        observation_columns: tuple[str, str, str] = ("entity", "time", "value"),
        holdout_id: str | None = None,
        wait: bool = True,
        timeout: float | None = None,
        on_progress: Callable[[str], None] | None = None,
        **reading: Unpack[ReadArguments],
    ) -> Steps[DatasetRecord]:
        """Make a target of every instant from `start` to `end` at which an entity has an event.

        With `every`, such as "month", the targets are instead on fixed dates from `start`: one for
        each entity with an event in the last `active_within`, such as "180d".

        `protocol` supplies labels, holdout and temporal plan. Without it and without `labels`, the
        server's only protocol does. `observations` has a table for each observed label, and
        `observation_columns` names their columns. `test` and `validation` are shares of the
        entities, and a `temporal_plan` splits by time instead. `name` and `holdout_id` are as in
        `add_dataset`. With `wait=False` it returns at once, and `timeout` bounds the wait in
        seconds.

        >>> client.build_dataset(start="2026-01-01", end="2026-06-30", every="month")
        """
        known = {}
        if protocol is not None or not labels:
            terms = (yield from ProtocolCalls.protocol(self, protocol)).terms
            known = yield from labels_by_id(terms.labels)
            holdout_id = holdout_id or terms.holdout_id
            temporal_plan = temporal_plan or terms.temporal_plan
        yield from bind_labels(dict.fromkeys(labels), known)
        observed = {}
        for label_id, table in (yield from bind_labels(observations or {}, known)).items():
            columns = dict(zip(("entity", "time", "value"), observation_columns, strict=True))
            file_id = yield from upload(table, Bound(observation_columns))
            observed[label_id] = {"file_id": file_id, "columns": columns}
            observed[label_id].update(reading)  # type: ignore[arg-type]
        shares = {"test": test, "validation": validation}
        split = {part: share for part, share in shares.items() if share is not None}
        dataset = yield from post(
            DatasetRecord,
            "/v1/datasets",
            name=name,
            snapshot_id=(yield from resolve("snapshots", snapshot)),
            labels=list(known),
            window={"start": start, "end": end},
            split=split if split or not temporal_plan else None,
            temporal_plan=temporal_plan,
            every=every,
            active_within=active_within,
            timezone=reading.get("timezone"),
            observations=observed,
            holdout_id=holdout_id,
        )
        if not wait:
            return dataset
        path = f"/v1/datasets/{dataset.dataset_id}"
        return (yield from result_of(DatasetRecord, path, timeout, on_progress))

    @call
    def past_events(
        self, dataset: Ref, split: Split, *, max_events: int | None = None
    ) -> Steps["pl.DataFrame"]:
        """Each target's own events up to its anchor: `target`, `days_before_anchor` and more.

        `split` chooses the targets, and `max_events` keeps only each target's latest.

        >>> events = client.past_events("shop", "train", max_events=100)
        """
        require_polars("past_events(), unlike export_past_events(),")
        import polars as pl

        path = f"/v1/datasets/{(yield from resolve('datasets', dataset))}/events"
        response = yield Request("GET", path, {"split": split, "max_events": max_events})
        return pl.read_parquet(response.content)

    @call
    def export_past_events(
        self,
        dataset: Ref,
        split: Split,
        path: str | PathLike[str],
        *,
        max_events: int | None = None,
    ) -> Steps[Path]:
        """As `past_events`, with the same `split` and `max_events`, streamed to a file.

        It is Parquet if `path` says so, and otherwise CSV.

        >>> client.export_past_events("shop", "test", "events.parquet")
        """
        path = Path(path)
        form = format_of(path)
        route = f"/v1/datasets/{(yield from resolve('datasets', dataset))}/events"
        query = {"split": split, "format": form, "max_events": max_events}
        yield Request("GET", route, query, save_to=path)
        return path
