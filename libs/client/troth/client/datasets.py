"""Uploaded datasets, their rows, and the record of who has seen their outcomes."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from troth.client.bound_columns import Bound
from troth.client.calls import Request, Steps, call
from troth.client.names import Ref, Row, id_of, matches, only, resolve
from troth.client.protocols import ProtocolCalls, bind_labels, labels_by_id
from troth.client.steps import get, listed, pages, post, segment
from troth.client.uploads import TableLike, table_name, upload, uploaded
from troth.installation import require_polars
from troth_contracts.columns import DatasetColumns, Split, TemporalPlan
from troth_contracts.datasets import DatasetRecord
from troth_contracts.errors import InvalidArgument, NotFound
from troth_contracts.files import FileRecord
from troth_contracts.holdouts import AccessRecord, Outlook

if TYPE_CHECKING:
    import polars as pl


class ReadArguments(TypedDict, total=False):
    """What a file cannot always say for itself. A refusal names the option that it needs."""

    timezone: str | None
    time_unit: str | None
    date_format: str | None
    decimal: str | None
    delimiter: str | None
    encoding: str | None
    sheet: str | None


class DatasetCalls:
    @call
    def upload(self, table: TableLike) -> Steps[FileRecord]:
        """Send a table once, to use it in several later calls.

        `table` is a file, a folder or glob of parts, or a table in memory. A steward may also give
        an s3://, gs:// or az:// file or folder, which the server copies.

        >>> file = client.upload("scores/part-*.parquet")
        """
        return uploaded(table)

    @call
    def add_dataset(
        self,
        table: TableLike,
        *,
        entity: str | None = None,
        case: str | None = None,
        name: str | None = None,
        labels: Mapping[str, str | None] | None = None,
        protocol: Ref | None = None,
        anchor: str | None = None,
        target: str | None = None,
        split: str | None = None,
        outcome_at: str | Mapping[str, str] | None = None,
        slices: Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        available_at: str | None = None,
        target_end: str | None = None,
        revision: str | None = None,
        weight: str | None = None,
        independent: bool = False,
        holdout_id: str | None = None,
        temporal_plan: TemporalPlan | Mapping[str, Any] | None = None,
        **reading: Unpack[ReadArguments],
    ) -> Steps[DatasetRecord]:
        """Register a table of outcomes. The same rows again return the first record.

        `labels` maps each label to its column, which by default has the label's name. `protocol`
        supplies its labels, slices, weight, holdout and temporal plan. With neither, the server's
        only protocol does. `independent` says that the entities are unrelated, although an unbound
        column such as `customer` repeats among them.

        In a long table, all rows of one `case` are one target, and by default an entity.

        `entity` is the column of whom each row is about, `anchor` that of when the prediction is
        made, and `target` that of a row's own id. `split` holds train, validation or test, and
        `weight` how much each row counts. `slices` are columns that split the results into groups,
        and safeguards are fitted on `features`.

        To catch leakage, `outcome_at` is the column of when each outcome happened, `available_at`
        that of when it became known, and `target_end` that of when its period ends. `revision`
        tells a row from its corrections. A `temporal_plan` splits the rows by time.

        `name` is by default the file's. Datasets with one `holdout_id` share their record of looks.

        >>> client.add_dataset("may.csv", entity="customer", labels={"churned": "left"})
        """
        if not (entity or case):
            raise InvalidArgument("entity_required", "Give `entity`, or a long table's `case`.")
        if case and entity and entity != case:
            target = target or case
        name = name or table_name(table)
        if protocol is not None or not labels:
            terms = (yield from ProtocolCalls.protocol(self, protocol)).terms
            known = yield from labels_by_id(terms.labels)
            slices = sorted({*(slices or ()), *terms.slice_columns})
            weight = weight or terms.weight
            holdout_id = holdout_id or terms.holdout_id
            temporal_plan = temporal_plan or terms.temporal_plan
        else:
            known = {}
        given = yield from bind_labels(labels or {}, known)
        if isinstance(outcome_at, Mapping):
            outcome_at = yield from bind_labels(outcome_at, known)
        columns = {
            "entity": entity or case,
            "labels": {
                label_id: given.get(label_id) or (None if label.task == "measure" else label.name)
                for label_id, label in known.items()
            },
            "anchor": anchor,
            "target": target,
            "split": split,
            "outcome_at": outcome_at,
            "slices": slices or None,
            "features": features or None,
            "available_at": available_at,
            "target_end": target_end,
            "revision": revision,
            "weight": weight,
        }
        named = DatasetColumns.model_construct(**columns)  # type: ignore[arg-type]
        ranks = any(label.task == "ranking" for label in known.values())
        bound = Bound([case, *named.names()], (), case, None if independent else named, ranks)
        return (
            yield from post(
                DatasetRecord,
                "/v1/datasets",
                name=name,
                file_id=(yield from upload(table, bound)),
                columns=columns,
                case=case,
                independent=independent or None,
                holdout_id=holdout_id,
                temporal_plan=temporal_plan,
                **reading,
            )
        )

    @call
    def dataset(self, dataset: Ref | None = None) -> Steps[DatasetRecord]:
        """A dataset by name or id, or else the server's only one.

        >>> client.dataset("may").counts.rows
        """
        dataset_id = yield from resolve("datasets", dataset)
        return (yield from get(DatasetRecord, f"/v1/datasets/{dataset_id}"))

    @call
    def datasets(
        self, /, *, limit: int | None = None, **filters: str
    ) -> Steps[list[DatasetRecord]]:
        """Datasets, newest first: all, or `limit` of them.

        Filter by `name`, `holdout_id`, `snapshot_id` or `status`.

        >>> client.datasets(status="ready")
        """
        return listed(DatasetRecord, "/v1/datasets", limit, **filters)

    @call
    def outlook(self, dataset: Ref) -> Steps[Outlook]:
        """Whether the dataset's test outcomes are still unseen. Asking spends nothing.

        >>> client.outlook("may").fresh
        """
        dataset_id = yield from resolve("datasets", dataset)
        return (yield from get(Outlook, f"/v1/datasets/{dataset_id}/outlook"))

    @call
    def rows(self, dataset: Ref, split: Split, *, outcomes: bool = False) -> Steps["pl.DataFrame"]:
        """One `split` of a dataset, as a Polars frame.

        Train and validation rows come with their outcomes. Test rows come without, unless a steward
        asks for `outcomes`, which spends the holdout.

        >>> train = client.rows("may", "train")
        """
        require_polars("rows(), unlike export_rows(),")
        import polars as pl

        path = f"/v1/datasets/{(yield from resolve('datasets', dataset))}/rows"
        response = yield Request("GET", path, _row_query(split, "parquet", outcomes))
        return pl.read_parquet(response.content)

    @call
    def export_rows(
        self, dataset: Ref, split: Split, path: str | PathLike[str], *, outcomes: bool = False
    ) -> Steps[Path]:
        """As `rows`, with the same `split` and `outcomes`, streamed to a file.

        It is Parquet if `path` says so, and otherwise CSV.

        >>> client.export_rows("may", "test", "test.csv")
        """
        path = Path(path)
        form = format_of(path)
        route = f"/v1/datasets/{(yield from resolve('datasets', dataset))}/rows"
        yield Request("GET", route, _row_query(split, form, outcomes), save_to=path)
        return path

    @call
    def holdout_accesses(
        self, holdout: Ref, *, limit: int | None = None
    ) -> Steps[list[AccessRecord]]:
        """The recorded looks at a holdout, newest first.

        `holdout` is its `holdout_id`, or one of its datasets.

        >>> looks = client.holdout_accesses("may")
        """
        holdout_id, _ = yield from _holdout(holdout)
        path = f"/v1/holdouts/{segment(holdout_id)}/accesses"
        return (yield from listed(AccessRecord, path, limit))

    @call
    def record_look(
        self,
        holdout: Ref,
        *,
        note: str | None = None,
        purpose: Literal["development", "tuning", "verification"] = "development",
        partition: Split = "test",
    ) -> Steps[AccessRecord]:
        """Put on the ledger, for good, that someone saw these outcomes outside Troth.

        `holdout` is a `holdout_id` or a dataset, and `partition` the split that was seen. `purpose`
        is development, tuning or verification. Every reader can see the `note`.

        >>> client.record_look("may", note="Plotted churn by region.")
        """
        holdout_id, dataset_id = yield from _holdout(holdout)
        return (
            yield from post(
                AccessRecord,
                f"/v1/holdouts/{segment(holdout_id)}/accesses",
                purpose=purpose,
                partition=partition,
                dataset_id=dataset_id,
                note=note,
            )
        )


def _holdout(ref: Ref) -> Steps[tuple[str, str | None]]:
    """The holdout's id, and the dataset's if that is what was named."""
    if not (dataset_id := id_of("datasets", ref)):
        name = str(ref).strip()
        if (yield from pages("/v1/datasets", 1, holdout_id=name)):
            return name, None
        if not (rows := (yield from matches("datasets", name))):
            raise NotFound(
                "holdout_unknown",
                f"No dataset has the name or the holdout_id {name!r}. See `troth dataset list`.",
            )
        dataset_id = only("datasets", name, rows)
    return (yield from DatasetCalls.dataset(None, dataset_id)).holdout, dataset_id


def format_of(path: Path) -> str:
    return "parquet" if path.suffix.lower() in (".parquet", ".pq") else "csv"


def _row_query(split: Split, form: str, outcomes: bool) -> dict[str, Any]:
    return {"split": split, "format": form, "outcomes": outcomes or None}


def fitting_protocols(dataset: Ref | None) -> Steps[list[Row]]:
    """Those whose labels it has, and that pin no other data."""
    record = yield from DatasetCalls.dataset(None, dataset)
    return [
        row
        for row in (yield from matches("protocols", None))
        if set(row["terms"]["labels"]) <= set(record.labels)
        and not row["terms"].get("sequential")
        and row["terms"].get("dataset_id") in (None, record.dataset_id)
        and row["terms"].get("holdout_id") in (None, record.holdout_id)
    ]
