"""A receipt with its sealed inputs: a zip of receipt.json and Parquet tables."""

import zipfile
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from troth.saving import replacing
from troth_contracts.errors import FailedPrecondition, TooLarge
from troth_ledger.lineage import Lineage
from troth_ledger.notes import Unproved
from troth_tables.read.limits import Limits

RECEIPT = "receipt.json"
BATCHES = "batches.zip"
"""Among the tables to bundle: a study's batches, as the registry exports them."""
_MOST_SHOWN = 5


def write_bundle(path: Path, receipt: bytes, tables: Path) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as bundle:
        bundle.writestr(RECEIPT, receipt)
        for table in sorted(tables.iterdir()):
            if table.name != BATCHES:
                bundle.write(table, f"inputs/{table.name}")
                continue
            with zipfile.ZipFile(table) as batches:
                for name in batches.namelist():
                    bundle.writestr(f"inputs/batches/{name}", batches.read(name))


def require_as_judged(tables: Path, judged: Set[str | None]) -> None:
    from troth_tables.fingerprints import table_fingerprint
    from troth_tables.storage import from_parquet

    if not judged <= {table_fingerprint(from_parquet(it.read_bytes())) for it in tables.iterdir()}:
        raise FailedPrecondition(
            "inputs_erased",
            "Entities were erased from this dataset after the verdict, so its numbers cannot be "
            "recomputed from what may still be handed out. Take the receipt without inputs.",
        )


def recompute_from(bundle: zipfile.ZipFile, document: dict[str, Any], lineage: Lineage) -> str:
    """Tables are found by the fingerprint of their content, so their names decide nothing."""
    from troth_contracts.report import Report
    from troth_judging.recomputing import recompute

    report = Report.model_validate(document)
    used, tables = report.verdict.recompute, _tables(bundle)

    def sealed(what: str, fingerprint: str | None) -> Any:
        if fingerprint not in tables:
            raise Unproved(f"No table in the receipt is {what} as sealed ({fingerprint}).")
        return tables[fingerprint]

    scorers = {
        scorer: {run: sealed(f"the scores of {scorer}", each) for run, each in runs.items()}
        for scorer, runs in used.scores_fingerprints.items()
    }
    if differences := recompute(report, sealed("the dataset", used.dataset_fingerprint), scorers):
        raise Unproved(f"{len(differences)} differ: {'; '.join(differences[:_MOST_SHOWN])}.")
    said = "The sealed dataset and scores give the same numbers and the same verdict."
    if lineage.study is None:
        return said
    from troth_judging.study_batches import check_batches

    return f"{said} {check_batches(lineage, lineage.study, report, tables)}"


def _tables(bundle: zipfile.ZipFile) -> Mapping[str | None, Any]:
    import polars as pl

    from troth_tables.fingerprints import table_fingerprint
    from troth_tables.storage import from_parquet

    members = [m for m in bundle.infolist() if m.filename.startswith("inputs/") and not m.is_dir()]
    if sum(m.file_size for m in members) > (limit := Limits.from_environment().file_bytes):
        raise TooLarge(
            "file_too_large", f"The inputs are over {limit:,} bytes. Raise TROTH_MAX_FILE_BYTES."
        )
    tables: dict[str | None, Any] = {}
    for member in members:
        try:
            frame = from_parquet(bundle.read(member))
            tables[table_fingerprint(frame)] = frame
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise Unproved(f"{member.filename} is not a sealed table ({error}).") from error
    return tables
