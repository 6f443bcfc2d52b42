"""The subset of a human check as a file to fill in, and the marks that come back, in a worker."""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from troth_contracts.columns import ScoreColumns
from troth_contracts.errors import InvalidArgument
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.human_checks import HumanCheckRecord, MarksRequest
from troth_judging.human_subset import drawn_rows
from troth_judging.inputs import rows_of
from troth_records.sealed import SealedInputs, store_table
from troth_records.uploads import read_file
from troth_tables.alignment import align
from troth_tables.bind.duplicates import described
from troth_tables.bind.scores import bind_scores
from troth_tables.export import export
from troth_tables.read.table import first


def _subset(inputs: SealedInputs, check: HumanCheckRecord) -> pl.DataFrame:
    rows = rows_of(inputs.dataset.load()[0], "test")
    keys = rows.select(name for name in ("entity", "target") if name in rows)
    return keys.filter(drawn_rows(rows, check.key, check.units))


def export_subset(
    inputs: SealedInputs,
    check: HumanCheckRecord,
    headers: Mapping[str, str],
    scorers: list[str],
    format: Literal["parquet", "csv"],
) -> bytes:
    """The judge's scores stay out of it, since they would sway whoever marks."""
    subset = _subset(inputs, check).rename(headers, strict=False)
    return export(subset.with_columns(pl.lit(None, pl.Float64).alias(n) for n in scorers), format)


def store_marks(
    inputs: SealedInputs,
    check: HumanCheckRecord,
    file: FileRecord,
    request: MarksRequest,
    columns: Mapping[str, str],
) -> tuple[dict[str, StoredTable], int]:
    """Each scorer's marks on the subset, and its number of rows. Other rows are not random, so
    they are left out."""
    blobs, (label_id,) = inputs.dataset.blobs, inputs.terms.labels
    table, subset = read_file(blobs, file, request), _subset(inputs, check)
    marks = {}
    for scorer, column in columns.items():
        bound = ScoreColumns(
            entity=request.entity, target=request.target, labels={label_id: column}
        )
        given = align(subset, bind_scores(table, bound, inputs.labels, subset))
        blank = given.to_series().is_null()
        if (row := first(blank)) is not None:
            raise InvalidArgument(
                "marks_incomplete",
                f"Column {column!r} of {file.name} has no mark for {blank.sum():,} of the "
                f"{subset.height:,} cases that were drawn, such as {described(subset, row)}. Hard "
                "cases that are skipped would bias the result, so mark them all. Nothing was "
                "sealed.",
            )
        marks[scorer] = subset.hstack(given)
    return {scorer: store_table(blobs, frame) for scorer, frame in marks.items()}, subset.height
