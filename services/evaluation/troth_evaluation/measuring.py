"""From sealed inputs to findings, in a worker process. This reads outcomes: a receipt comes first.

The compiled kernel is imported inside the functions, so that the API's process never loads it.
"""

import polars as pl

from troth_contracts.datasets import DatasetRecord, ModelRecord
from troth_contracts.errors import DataLoss
from troth_contracts.evaluations import Findings
from troth_contracts.evidence import Look, Measurement
from troth_contracts.files import StoredTable
from troth_contracts.protocol import MODEL
from troth_contracts.report import Basis
from troth_judging.inputs import Scorers
from troth_judging.seen_targets import without_seen
from troth_records.sealed import SealedInputs, store_table
from troth_tables.alignment import align
from troth_tables.fingerprints import table_fingerprint, target_set_fingerprint


def warm() -> None:
    import troth_judging.readiness.checks  # noqa: F401
    from troth_stats import warming

    warming.warm()


def find(
    inputs: SealedInputs,
    model: ModelRecord,
    seed: int,
    basis: Basis,
    seen_blob: str | None,
    record: DatasetRecord,
) -> tuple[Findings, dict[str, StoredTable]]:
    """The findings, and the safeguards' scores as sealed. The receipt gives `seen_blob`."""
    from troth_judging.measuring import measure
    from troth_judging.readiness.checks import check_readiness
    from troth_judging.safeguards.fitting import fit_safeguards

    terms, labels, split = inputs.terms, inputs.labels, basis.split
    registered, erased, seen = inputs.dataset.load_with_seen(seen_blob)
    dataset = without_seen(registered, seen)
    targets = dataset.filter(split=split)
    scorers = inputs.load_scores()
    fitted = fit_safeguards(dataset, labels, terms.arms, seed, model.inputs == "opaque")
    arms = fitted.scores(dataset, split)
    sealed = {arm: store_table(inputs.dataset.blobs, frame) for arm, frame in arms.items()}
    answers = align(targets, next(iter(scorers[MODEL].values())))
    readiness = check_readiness(
        dataset,
        labels,
        answers,
        fitted,
        split,
        seed,
        model.baseline_unavailable,
        entities_may_span=bool(terms.entities_may_span),
        calendar=record.calendar,
    )
    if record.study:
        measurement = _last_look(inputs, dataset, scorers, seed, record.study.look)
        # A study has no train rows, so nobody could give it the linear safeguard that G1 asks for.
        checks = tuple(each for each in readiness if each.check != "G1")
        measurement = measurement.model_copy(update={"readiness": checks})
    else:
        measurement = measure(
            terms,
            labels,
            dataset,
            scorers | {arm: {"": frame} for arm, frame in arms.items()},
            seed,
            split=split,
            safeguards=fitted.statuses,
            readiness=readiness,
        )
    tables = {**inputs.scores, **{arm: {"": table} for arm, table in sealed.items()}}
    judged = {
        "target_set_fingerprint": target_set_fingerprint(targets),
        "dataset_fingerprint": (
            table_fingerprint(registered) if erased else inputs.dataset.table.fingerprint
        ),
        "scores_fingerprints": {
            scorer: {
                run: it.current_fingerprint if erased else it.fingerprint
                for run, it in runs.items()
            }
            for scorer, runs in tables.items()
        },
        "seen_targets": seen,
        "erased_entities": erased if inputs.dataset.erasures else None,
    }
    return Findings(measurement=measurement, basis=basis.model_copy(update=judged)), sealed


def decide(inputs: SealedInputs, seed: int, seen_blob: str | None, look: int) -> Look:
    """A study's look, with no figure. Only a pass could be owed to scores that no batch showed to
    be unfit, such as a comparator's that never vary."""
    from troth_judging.looks import take_look

    registered, _, seen = inputs.dataset.load_with_seen(seen_blob)
    dataset, scorers = without_seen(registered, seen), inputs.load_scores()
    taken, _ = take_look(
        inputs.terms, inputs.labels, dataset, scorers, seed, look=look, decision_only=True
    )
    if taken.decision == "pass":
        inputs.check(dataset, scorers, "test")
    return taken


def _last_look(
    inputs: SealedInputs, dataset: pl.DataFrame, scorers: Scorers, seed: int, look: int
) -> Measurement:
    from troth_judging.looks import take_look

    _, measurement = take_look(inputs.terms, inputs.labels, dataset, scorers, seed, look=look)
    if measurement is None:
        raise DataLoss("look_undecided", "The look that ended the study now decides nothing.")
    return measurement
