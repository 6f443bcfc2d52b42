"""Sealed inputs: small descriptions that are sent to a worker, which loads the tables itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from troth_contracts.datasets import DatasetRecord, ScoresRecord
from troth_contracts.files import StoredTable
from troth_contracts.human_checks import HUMAN, is_human_check
from troth_contracts.labels import Label
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_domain.attempts import terms_at_attempt
from troth_domain.datasets import table_of
from troth_domain.job_inputs import JobInputs
from troth_judging.scores import check_scores, check_targets
from troth_judging.seen_targets import encoded, seen_rows
from troth_records.loading import erasures_in_force
from troth_records.partitions import StoredPartition, WithGaps, load_gaps, load_table, partitions_of
from troth_runtime.blobs import Blobs
from troth_runtime.projection.read_model import ReadModel
from troth_tables.erasure import Erased, are_erased, drop_erased, read_erased
from troth_tables.fingerprints import table_fingerprint
from troth_tables.gaps import erased_targets
from troth_tables.storage import Columns, from_parquet, to_parquet


def store_table(blobs: Blobs, frame: pl.DataFrame) -> StoredTable:
    return StoredTable(fingerprint=table_fingerprint(frame), blob=blobs.put(to_parquet(frame)))


@dataclass(frozen=True)
class SealedDataset:
    blobs: Blobs
    table: StoredTable
    erasures: tuple[str, ...]

    def load(self) -> tuple[pl.DataFrame, int]:
        """The rows of everyone who was not erased, and how many entities were."""
        rows, erased = drop_erased(self.whole(), self.erased())
        return rows, erased + self.table.erased_entities

    def load_with_seen(self, blob: str | None) -> tuple[pl.DataFrame, int, str | None]:
        """As `load`, and which of those rows' test targets a receipt's blob leaves out."""
        if blob is None:
            return *self.load(), None
        whole, seen = WithGaps(self.blobs, self.table).load(), self.blobs.get(blob).decode()
        rows, erased = drop_erased(whole.with_columns(seen=seen_rows(whole, seen)), self.erased())
        return rows.drop("seen"), erased, encoded(rows, rows["seen"]) if erased else seen

    def whole(self, columns: Columns = None) -> pl.DataFrame:
        return load_table(self.blobs, self.table, columns)

    def in_turn(self, columns: Columns = None) -> Iterator[pl.DataFrame]:
        """The rows of `load`, a partition at a time. `columns` must have `entity`."""
        erased = self.erased()
        return (drop_erased(it.load(columns), erased)[0] for it in self.partitions())

    def partitions(self) -> list[StoredPartition]:
        return partitions_of(self.blobs, self.table)

    def without_erased(self, scores: pl.DataFrame) -> pl.DataFrame:
        """New scores, without the rows that an erasure would have to delete again."""
        erased = self.erased()
        if "entity" in scores or not erased.hashed:
            return drop_erased(scores, erased)[0] if erased.hashed else scores
        keys, gaps = self.whole(pl.col("^(entity|target)$")), load_gaps(self.blobs, self.table)
        if "target" not in keys:
            return scores
        gone = [Erased.of(keys["target"].filter(are_erased(keys["entity"], erased)))]
        gone += [] if gaps is None else [erased_targets(gaps, erased)]
        return scores.filter(~are_erased(scores["target"], Erased.union(gone)))

    def erased(self) -> Erased:
        return read_erased(map(self.blobs.get, self.erasures))


@dataclass(frozen=True)
class SealedInputs:
    terms: ProtocolTerms
    labels: Mapping[str, Label]
    dataset: SealedDataset
    scores: Mapping[str, Mapping[str, StoredTable]]
    """By scorer ("model" or a comparator's id), then by run, which is "" if it has no name."""
    names: Mapping[str, str]
    """What people call each comparator, by its id."""

    def at_attempt(self, attempt: int | None) -> "SealedInputs":
        return replace(self, terms=terms_at_attempt(self.terms, attempt))

    def load_scores(self) -> dict[str, dict[str, pl.DataFrame]]:
        keys: dict[str, pl.Series] = {}

        def load(table: StoredTable) -> pl.DataFrame:
            """Scorers mostly have the same keys, which are most of the bytes. One copy is kept."""
            frame = from_parquet(self.dataset.blobs.get(table.blob))
            firsts = (keys.setdefault(it.name, it) for it in frame if it.dtype == pl.String)
            return frame.with_columns(it for it in firsts if it.equals(frame[it.name]))

        return {
            scorer: {run: load(table) for run, table in runs.items()}
            for scorer, runs in self.scores.items()
        }

    def check(
        self, targets: pl.DataFrame, scorers: Mapping[str, Mapping[str, pl.DataFrame]], split: str
    ) -> None:
        """Refuse whatever can be seen to be wrong with no outcome read."""
        check_targets(self.terms, self.labels, targets, split=split)
        for scorer, runs in scorers.items():
            for frame in runs.values() if scorer != HUMAN else ():
                check_scores(
                    self.terms, self.labels, targets, scorer, frame, split=split, names=self.names
                )


async def sealed_dataset(blobs: Blobs, records: ReadModel, dataset: DatasetRecord) -> SealedDataset:
    """With the erasures in force now."""
    return SealedDataset(blobs, table_of(dataset), tuple(await erasures_in_force(records, dataset)))


def sealed_inputs(blobs: Blobs, inputs: JobInputs) -> SealedInputs:
    terms = inputs.protocol.terms
    dataset = SealedDataset(blobs, table_of(inputs.dataset), tuple(inputs.erasures))
    scores = tables_by_scorer(terms, inputs.scores)
    return SealedInputs(terms, inputs.labels, dataset, scores, inputs.names)


def tables_by_scorer(
    terms: ProtocolTerms, scores: Sequence[ScoresRecord]
) -> dict[str, dict[str, StoredTable]]:
    tables: dict[str, dict[str, StoredTable]] = {}
    for each in sorted(scores, key=lambda each: (each.scorer_id, each.run or "")):
        scorer = each.scorer_id if each.scorer_id in terms.comparator_ids else MODEL
        scorer = HUMAN if is_human_check(each.scorer_id) else scorer
        tables.setdefault(scorer, {})[each.run or ""] = each.table
    return tables
