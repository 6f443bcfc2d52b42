"""The work on a study's tables, which runs in worker processes."""

import io
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.labels import Label
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_contracts.studies import (
    BatchRecord,
    BatchRequest,
    Closing,
    KeyColumns,
    OutcomesRequest,
    OutcomesSupplied,
    PredictionsRequest,
    PredictionsSealed,
    StudyRecord,
)
from troth_domain import studies
from troth_domain.studies import LookTables
from troth_domain.terms import RESAMPLING
from troth_judging.inputs import Aligned
from troth_judging.scores import check_answers, check_scores
from troth_ledger.canonical import fingerprint
from troth_protocol_registry.studies import index
from troth_protocol_registry.studies.index import CLOSED, PREDICTIONS, Head
from troth_protocol_registry.table_work import store_dataset
from troth_protocol_registry.worker_database import with_engine
from troth_records.partitions import WithGaps, load_gaps
from troth_records.sealed import store_table
from troth_records.uploads import read_body, read_file
from troth_runtime.blobs import Blobs
from troth_runtime.settings import Settings
from troth_tables.bind.datasets import sort_dataset
from troth_tables.bind.duplicates import described
from troth_tables.bind.entities import refuse_unclear_entity
from troth_tables.bind.times import calendar_of
from troth_tables.erasure import NOBODY, drop_erased, loses_rows, read_erased
from troth_tables.fingerprints import table_fingerprint
from troth_tables.overlap.hashes import Hasher, Hashes
from troth_tables.read.table import Table, first
from troth_tables.roles import Role
from troth_tables.storage import to_parquet
from troth_tables.studies import KEY_HASH, ROW, SALT, key_columns
from troth_tables.studies.binding import (
    Headers,
    bind_outcomes,
    bind_predictions,
    rest_of,
    with_outcomes,
)
from troth_tables.studies.gathering import answers_by_scorer, gather
from troth_tables.studies.hashing import in_entry_order, key_hashes, salted, value_hashes

_ENOUGH_FOR_A_SCALE = 100
"""Fewer scores may all be equal, or all lie on one side of a threshold, by chance."""

Source = Path | FileRecord
"""A request's body, or a file that was uploaded earlier."""


class CheckedBatch(NamedTuple):
    """What a table holds that the study does not. The blob of `event` is stored."""

    event: PredictionsSealed | OutcomesSupplied | None
    counts: Mapping[str, int]
    repeats: Mapping[int, int] = {}
    """How many rows it repeats of each batch of predictions, by that batch's position."""


@dataclass(frozen=True)
class StudyWork:
    """All that the work needs, small enough to be sent with each call."""

    settings: Settings
    service: str
    blobs: Blobs
    key: bytes
    study: StudyRecord
    terms: ProtocolTerms
    labels: Mapping[str, Label]
    scorers: Mapping[str, str]
    """The name of each one's column, by the id of the model or comparator."""

    def index(self, after: Head, batches: Sequence[BatchRecord]) -> None:
        """With no batches, it empties the index."""
        items = [each for batch in batches for each in self._items(batch)]
        to = Head.at(batches[-1], self._hasher.key_id) if batches else Head()
        move = partial(index.move, study=self.study, after=after, to=to, items=items)
        with_engine(self.settings, self.service, move)

    def predictions(
        self,
        source: Source,
        request: PredictionsRequest,
        by_steward: bool,
        with_erased_rows: Sequence[BatchRecord] = (),
    ) -> CheckedBatch:
        """A steward need not send erased rows again to endorse the batches that had them."""
        study = self.study
        table, batch, key = self._bind_predictions(source, request)
        keys = key_hashes(batch, self._hasher)
        held = self._held(keys)
        sealed = held.of(PREDICTIONS)
        values = value_hashes(batch.drop(key_columns(batch.columns)), keys, self._hasher)
        differs = (sealed["value"] != pl.Series(values)) & (sealed["value"] != CLOSED)
        if (row := first(differs)) is not None:
            advice = "" if key.anchor else " If entities recur, a study needs --anchor."
            raise FailedPrecondition(
                "predictions_already_sealed",
                f"{_where(table, batch, row)} has other values than were sealed for it at position "
                f"{sealed['position'][row]}, and the first are final. Nothing was sealed.{advice}",
            )
        is_new, room = sealed["value"].is_null(), studies.room_in(study)
        if room and (row := first(is_new & held.has_any())) is not None:
            raise FailedPrecondition(
                "prediction_after_outcome",
                f"{_where(table, batch, row)} has had its outcome supplied already. Nothing was "
                "sealed. Leave such rows out.",
            )
        repeats = Counter(dict(sealed["position"].drop_nulls().value_counts().rows()))
        for earlier in with_erased_rows:
            if (gaps := load_gaps(self.blobs, earlier.table)) is not None:
                repeats[earlier.position] += len(np.setdiff1d(gaps[KEY_HASH].to_numpy(), keys))
        new = batch.filter(is_new)
        added = min(new.height, room)
        counts = {"added": added, "repeated": batch.height - new.height}
        counts["left_out"] = new.height - added
        if not added:
            return CheckedBatch(None, counts, repeats)
        rows = pl.int_range(study.rows, study.rows + added, dtype=pl.Int64).alias(ROW)
        new = in_entry_order(new, self.terms.seed or 0).head(added).with_columns(rows)
        event = PredictionsSealed(
            **self._store(new), first_row=study.rows, key_columns=key, by_steward=by_steward
        )
        return CheckedBatch(event, counts, repeats)

    def outcomes(self, source: Source, request: OutcomesRequest) -> CheckedBatch:
        table, batch = self._bind_outcomes(source, request)
        keys = key_hashes(batch, self._hasher)
        held = self._held(keys)
        batch = batch.with_columns(held.of(PREDICTIONS)[ROW].cast(pl.Int64))
        given, closed = self._settles(batch), pl.repeat(False, batch.height, eager=True)
        for slot, label_id in enumerate(self.study.labels, 1):
            earlier, settled = held.of(slot), batch[Role.SETTLED.column(label_id)]
            is_closed = settled & earlier["value"].eq_missing(CLOSED)
            differs = earlier["value"] != pl.Series(self._outcome_hashes(batch, label_id, keys))
            if (
                row := first(settled & differs & ~is_closed & batch[ROW].is_not_null())
            ) is not None:
                raise FailedPrecondition(
                    "outcome_already_supplied",
                    f"{_where(table, batch, row)} has another outcome or time for "
                    f"{self.labels[label_id].name!r} than was supplied at position "
                    f"{earlier['position'][row]}, and the first is final. Nothing was added. "
                    "Supply an outcome only once it can no longer change.",
                )
            closed |= is_closed
            value, when = Role.LABEL.column(label_id), Role.OUTCOME_AT.column(label_id)
            is_new = settled & earlier["value"].is_null()
            label = self.labels[label_id]
            batch = with_outcomes(batch, label_id, label, batch[value], is_new, batch[when])
        is_new, unsealed = self._settles(batch), batch[ROW].is_null()
        if not studies.room_in(self.study):
            is_new &= ~unsealed  # No prediction can follow them, so they need no record.
        if not request.skip_unsealed and (row := first(is_new & unsealed)) is not None:
            raise FailedPrecondition(
                "outcome_before_prediction",
                f"{(is_new & unsealed).sum():,} of the {batch.height:,} rows have no sealed "
                f"prediction, such as {_where(table, batch, row)}. Nothing was added. Check that "
                "the keys are written as in the predictions. If those rows are no part of the "
                "study, give --skip-unsealed, after which they never can be.",
            )
        counts = {
            "added": is_new & ~unsealed,
            "repeated": given & ~(is_new | closed | unsealed),
            "already_closed": closed & ~is_new,
            "left_out": given & unsealed,
        }
        event = self._supplied(batch.filter(is_new)) if is_new.any() else None
        return CheckedBatch(event, {name: int(rows.sum()) for name, rows in counts.items()})

    def close(self, batches: Sequence[BatchRecord], through: datetime, rest: str) -> CheckedBatch:
        """`batches` are the predictions that had matured by `through`, and are not yet closed."""
        classes = {label_id: rest_of(label, rest) for label_id, label in self.labels.items()}
        if not batches:
            return CheckedBatch(None, {})
        batch = pl.concat(map(self._load, batches), how="diagonal", rechunk=True)
        batch = batch.select(*key_columns(batch.columns), ROW, pl.col(f"^{KEY_HASH}$"))
        held = self._held(key_hashes(batch, self._hasher))
        for slot, label_id in enumerate(self.study.labels, 1):
            label, is_open = self.labels[label_id], held.of(slot)["value"].is_null()
            batch = with_outcomes(batch, label_id, label, classes[label_id], is_open)
        batch = batch.filter(self._settles(batch))
        closing = Closing(complete_through=through, rest=rest, closed_position=batches[-1].position)
        return CheckedBatch(self._supplied(batch, closing), {"closed": batch.height})

    def gather(
        self, look: int, batches: Sequence[BatchRecord], erasures: Sequence[str]
    ) -> LookTables:
        def load(batch: BatchRecord) -> pl.DataFrame:
            return self._load(batch).drop(KEY_HASH, strict=False)

        predictions = [(load(b), b.created_at) for b in batches if b.holds == "predictions"]
        outcomes = (load(batch) for batch in batches if batch.holds == "outcomes")
        found = gather(predictions, outcomes, self.study.look_units[:look], self.labels)
        stored = store_dataset(self.blobs, found.dataset, self.key)
        if keys := self.study.key_columns:
            stored = stored._replace(timezone=keys.timezone, time_unit=keys.time_unit)
        erased = read_erased(map(self.blobs.get, erasures))
        scores = {
            id_: store_table(self.blobs, drop_erased(frame, erased)[0])
            for id_, frame in found.scores.items()
        }
        return LookTables(stored, scores, found.proved_order, found.early_outcomes)

    def _bind_predictions(
        self, source: Source, request: PredictionsRequest
    ) -> tuple[Table, pl.DataFrame, KeyColumns]:
        terms, study = self.terms, self.study
        table, key = self._read(source, request)
        headers = Headers(table, request.column)
        batch = bind_predictions(
            table,
            key,
            headers,
            self.scorers,
            self.labels,
            sorted(terms.slice_columns),
            holds=request.holds,
            may_be_silent=study.model_id if terms.method.unanswered else None,
        )
        layout = fingerprint(sorted(batch.columns))
        if study.key_columns and study.key_columns.layout != layout:
            raise InvalidArgument(
                "predictions_not_alike",
                f"{table.name} gives classes where the study's first predictions gave "
                "probabilities, or the reverse. Give each scorer's as it did then.",
            )
        if not request.independent:
            refuse_unclear_entity(table, key.entity, [key.anchor, *headers.found])
        self._check_predictions(batch)
        return table, batch, key.model_copy(update={"layout": layout})

    def _check_predictions(self, batch: pl.DataFrame) -> None:
        terms = self.terms
        if "anchor" in batch and terms.method.kind not in RESAMPLING:
            raise InvalidArgument(
                "method_needs_one_row_per_entity",
                f"{terms.method.kind} takes each row as an independent unit, so entities cannot "
                "recur. Leave out --anchor, or declare the bootstrap method.",
            )
        if "anchor" not in batch and terms.dependence == "serial":
            raise InvalidArgument(
                "anchors_required", "Serial dependence is resampled in time. Give --anchor."
            )
        # How many rows the model left unanswered is judged over a look, and not a batch.
        method = terms.method.model_copy(update={"unanswered": None})
        terms = terms.model_copy(update={"method": method})
        sets_the_scale = not self.study.rows and batch.height >= _ENOUGH_FOR_A_SCALE
        if sets_the_scale:
            batch = sort_dataset(batch)
        rows = batch.select(key_columns(batch.columns))
        # The checks pass over rows that have no outcome, and read none.
        rows = rows.with_columns(
            pl.lit(0, pl.Int8).alias(Role.LABEL.column(it)) for it in self.labels
        )
        for scorer_id, frame in answers_by_scorer(batch).items():
            scorer = MODEL if scorer_id == self.study.model_id else scorer_id
            if sets_the_scale:
                check_scores(terms, self.labels, rows, scorer, frame, names=self.scorers)
            else:
                name = repr(self.scorers[scorer_id])
                check_answers(terms, self.labels, Aligned(rows, {}), scorer, frame, name)

    def _bind_outcomes(
        self, source: Source, request: OutcomesRequest
    ) -> tuple[Table, pl.DataFrame]:
        if self.study.key_columns is None:
            raise FailedPrecondition(
                "outcome_before_prediction",
                f"Study {self.study.name!r} has no predictions yet, and they must come first.",
            )
        table, key = self._read(source, request)
        if request.outcome_at and key.time_unit:
            raise InvalidArgument(
                "time_unit_mismatch",
                f"`outcome_at` is compared with the ledger's clock, so it cannot count "
                f"{key.time_unit}. Leave it out.",
            )
        headers = Headers(table, request.column)
        return table, bind_outcomes(table, key, headers, self.labels, request.outcome_at)

    def _read(self, source: Source, request: BatchRequest) -> tuple[Table, KeyColumns]:
        """Whatever the request leaves out about its keys is as in the first predictions."""
        was = self.study.key_columns
        if was and request.anchor and not was.anchor:
            raise InvalidArgument(
                "anchor_not_in_study",
                "The study's first predictions had no anchor, so its key is the entity alone. "
                "Leave out --anchor, or start another study.",
            )
        if was:
            zone = request.timezone or was.timezone
            request = request.model_copy(update={"timezone": zone, "time_unit": was.time_unit})
        if not (entity := request.entity or (was and was.entity)):
            raise InvalidArgument(
                "entity_required", "Name the column of whom each row is about, with --entity."
            )
        if isinstance(source, Path):
            table = read_body(source, request.name, request)
        else:
            table = read_file(self.blobs, source, request)
        anchor = request.anchor or (was.anchor if was else None)
        zone = calendar_of(table, anchor).timezone if anchor else request.timezone
        return table, KeyColumns(
            entity=entity, anchor=anchor, timezone=zone, time_unit=request.time_unit
        )

    def _supplied(self, batch: pl.DataFrame, closing: Closing | None = None) -> OutcomesSupplied:
        batch = batch.select(sorted(batch.columns)).sort(key_columns(batch.columns))
        sealed = batch.filter(pl.col(ROW).is_not_null())
        looks = np.searchsorted(self.study.look_units, sealed[ROW].to_numpy(), "right")
        each = sealed.select(Role.SETTLED.columns(sealed.columns)).sum_horizontal().to_numpy()
        settled = np.bincount(looks, each, len(self.study.look_units)).astype(int).tolist()
        return OutcomesSupplied(**self._store(batch), settled=settled, closing=closing)

    def _store(self, batch: pl.DataFrame) -> dict[str, Any]:
        batch = salted(batch, self.key)
        content = to_parquet(batch)
        table = StoredTable(fingerprint=table_fingerprint(batch), blob=self.blobs.put(content))
        return {
            "study_id": self.study.study_id,
            "batch_id": studies.next_batch_id(self.study),
            "table": table,
            "rows": batch.height,
            "size": len(content),
        }

    def _load(self, batch: BatchRecord) -> pl.DataFrame:
        return WithGaps(self.blobs, batch.table).load()

    def _items(self, record: BatchRecord) -> list[pl.DataFrame]:
        if not record.rows:
            return []
        batch = self._load(record)
        keys = key_hashes(batch, self._hasher)

        def items(slot: int, values: Any) -> pl.DataFrame:
            if KEY_HASH in batch:
                values = np.where(batch[KEY_HASH].is_null(), values, np.uint64(CLOSED))
            found = pl.DataFrame({"key": keys, "value": values, ROW: batch[ROW].fill_null(-1)})
            return found.with_columns(position=pl.lit(record.position, pl.Int64), slot=slot)

        if record.holds == "predictions":
            cells = batch.drop(*key_columns(batch.columns), ROW, SALT, KEY_HASH, strict=False)
            return [items(PREDICTIONS, value_hashes(cells, keys, self._hasher))]
        closed = np.full(batch.height, CLOSED, np.uint64)
        return [
            items(
                slot, closed if record.closing else self._outcome_hashes(batch, label_id, keys)
            ).filter(batch[Role.SETTLED.column(label_id)])
            for slot, label_id in enumerate(self.study.labels, 1)
        ]

    def _outcome_hashes(self, batch: pl.DataFrame, label_id: str, keys: Hashes) -> Hashes:
        cells = batch.select(Role.LABEL.column(label_id), Role.OUTCOME_AT.column(label_id))
        return value_hashes(cells, keys, self._hasher)

    def _held(self, keys: Hashes) -> "_Held":
        find = partial(index.find, study=self.study, keys=keys)
        return _Held(pl.DataFrame({"key": keys}), with_engine(self.settings, self.service, find))

    @staticmethod
    def _settles(batch: pl.DataFrame) -> pl.Series:
        return batch.select(pl.any_horizontal(Role.SETTLED.columns(batch.columns))).to_series()

    @cached_property
    def _hasher(self) -> Hasher:
        return Hasher(self.key)


def export_batches(blobs: Blobs, batches: Sequence[BatchRecord], erasures: Sequence[str]) -> bytes:
    """A zip. It is empty if any holds an erased entity, since the rest would prove nothing."""
    erased, content = read_erased(map(blobs.get, erasures)), io.BytesIO()
    batches = () if any(batch.table.erased for batch in batches) else batches
    stored = {batch.batch_id: blobs.get(batch.table.blob) for batch in batches}
    with zipfile.ZipFile(content, "w") as archive:
        if erased.is_empty() or not any(
            loses_rows(it, erased, lambda: NOBODY) for it in stored.values()
        ):
            for batch_id, table in stored.items():
                archive.writestr(f"{batch_id}.parquet", table)
    return content.getvalue()


class _Held(NamedTuple):
    """What the study holds for each row of a table."""

    keys: pl.DataFrame
    items: pl.DataFrame

    def of(self, slot: int) -> pl.DataFrame:
        """Row for row, and empty where it holds nothing."""
        items = self.items.filter(slot=slot)
        return self.keys.join(items, on="key", how="left", maintain_order="left")

    def has_any(self) -> pl.Series:
        return self.keys["key"].is_in(self.items["key"].implode())


def _where(table: Table, batch: pl.DataFrame, row: int) -> str:
    return f"{table.where(row)} ({described(batch.select(key_columns(batch.columns)), row)})"
