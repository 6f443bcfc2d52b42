"""Checking a study's dataset against its batches, row by row."""

from collections.abc import Mapping

import polars as pl

from troth_contracts.errors import DataLoss
from troth_contracts.report import Report
from troth_ledger.decoded import require
from troth_ledger.lineage import Lineage
from troth_ledger.notes import Unproved
from troth_ledger.study_lineage import StudyLineage
from troth_tables.fingerprints import table_fingerprint
from troth_tables.studies import ROW, key_columns
from troth_tables.studies.gathering import gather
from troth_tables.studies.hashing import in_entry_order

Tables = Mapping[str | None, pl.DataFrame]
"""By the fingerprint of their content."""


def check_batches(lineage: Lineage, study: StudyLineage, report: Report, tables: Tables) -> str:
    """Says what it checked, or raises `Unproved`."""
    wanted = [each.event.table.fingerprint for each in study.predictions]
    wanted += [each.event.table.fingerprint for each in study.outcomes]
    if tables.keys().isdisjoint(wanted):
        return "The study's batches are left out, as after an erasure, so their order is unchecked."
    require(tables.keys() >= set(wanted), "One of the study's batches is not as it was sealed.")
    predictions = [(tables[it.event.table.fingerprint], it) for it in study.predictions]
    outcomes = [(tables[it.event.table.fingerprint], it) for it in study.outcomes]
    keys = key_columns(predictions[0][0].columns)
    for batch, sealed in predictions:
        rows = pl.int_range(batch.height, eager=True) + sealed.event.first_row
        require(
            batch[ROW].equals(rows)
            and in_entry_order(batch, report.terms.seed or 0)[ROW].equals(rows),
            f"The rows of entry {sealed.position} did not enter in the keyed order.",
        )
    when_sealed = pl.concat(it.select(*keys, ROW, sealed=at.position) for it, at in predictions)
    when_given = pl.concat(it.select(*keys, ROW, given=at.position) for it, at in outcomes)
    require(not when_sealed.select(keys).is_duplicated().any(), "A key was sealed twice.")
    paired = when_given.join(when_sealed, on=keys, how="left", suffix=" sealed")
    in_order = (pl.col("sealed") < pl.col("given")).fill_null(True)
    require(
        paired.select((in_order & pl.col(ROW).eq_missing(pl.col(f"{ROW} sealed"))).all()).item(),
        "An outcome was supplied before its predictions were sealed.",
    )
    try:
        found = gather(
            [(batch, sealed.entry.time) for batch, sealed in predictions],
            (batch for batch, _ in outcomes),
            study.started.event.look_units[: len(study.taken)],
            report.labels,
        )
    except DataLoss as error:
        raise Unproved(error.detail) from error
    scores = {it.event.scorer_id: it.event.scores_fingerprint for it in lineage.scores}
    require(
        table_fingerprint(found.dataset) == lineage.dataset.event.table.fingerprint
        and {id_: table_fingerprint(it) for id_, it in found.scores.items()} == scores
        and found.proved_order == report.verdict.proved_order,
        "The rows that were judged are not the first that were sealed, with their outcomes.",
    )
    return (
        f"So do all {len(study.taken)} look(s). Their rows are the first of the study's "
        f"{len(predictions):,} batch(es), and each was sealed before its outcome was supplied."
    )
