"""Commands and events with ordinary contents, for the deciders' tests and the simulation."""

from dataclasses import replace
from functools import cache

from tests.unit.domain.memory import EPOCH
from troth_contracts.backtests import BacktestRequest
from troth_contracts.datasets import DatasetCounts, DatasetRequest, ModelRequest, ScoresRequest
from troth_contracts.declarations import ComparatorRequest
from troth_contracts.evaluations import EvaluationMeasured, EvaluationRequest, VerdictIssued
from troth_contracts.event_data import BuildRequest, SnapshotRecord
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.human_checks import HumanCheckRequest
from troth_contracts.labels import Label
from troth_contracts.protocol import HumanCheck, ProtocolTerms
from troth_contracts.scoring import ScoringBatch
from troth_contracts.studies import OutcomesSupplied, PredictionsSealed, StudyRequest
from troth_domain import erasures, labels, scorers
from troth_domain.backtests import RequestBacktest
from troth_domain.commands import Caller
from troth_domain.datasets import AddDataset, RequestBuild, StoredDataset
from troth_domain.evaluations import RequestEvaluation, ids_of
from troth_domain.human_checks import DrawSubset, SealMarks
from troth_domain.protocols import DeclareProtocol, protocol_id
from troth_domain.scores import SealScores
from troth_domain.standing import Overlap
from troth_domain.studies import LookTables, StartStudy, next_batch_id
from troth_domain.terms import resolve_terms
from troth_ledger.canonical import content_id, fingerprint

AUTHOR, OTHER = Caller("author", "author"), Caller("other", "author")
STEWARD, SERVICE = Caller("steward", "steward"), Caller.service("test")

CHURNED = Label(name="churned", task="binary")


@cache
def label_in(project):
    return labels.declared(CHURNED, project)


@cache
def current_in(project):
    return scorers.comparator_declared(ComparatorRequest(name="current"), project)


LABEL, CURRENT = label_in("default"), current_in("default")
FILE = FileRecord.model_construct(file_id=content_id("fil", 1), digest=fingerprint("file"))
SNAPSHOT = SnapshotRecord.model_construct(
    snapshot_id=content_id("snp", 1), name="events", position=1
)


def table(content):
    return StoredTable(fingerprint=fingerprint(content), blob=fingerprint(["blob", content]))


def stored(rows):
    counts = DatasetCounts(rows=100, entities=100, splits={"test": 100})
    return StoredDataset(table=table(rows), sketch=fingerprint(["sketch", rows]), counts=counts)


def declare(name="p", caller=AUTHOR, **terms):
    label_id, current = label_in(caller.project).label_id, current_in(caller.project)
    usual = {"provenance": "fixture", "labels": [label_id], "metrics": ["auc"]}
    asked = ProtocolTerms(name=name, comparator_ids=[current.comparator_id], **usual | terms)
    return DeclareProtocol(caller, resolve_terms(asked, {label_id: CHURNED}))


def with_human_check(command):
    """The deciders never read a label's task, so the usual label will do."""
    terms = command.resolved.terms.model_copy(update={"human_check": HumanCheck(units=50)})
    return replace(command, resolved=replace(command.resolved, terms=terms))


def draw(protocol_id, model_id, key, caller=STEWARD):
    request = HumanCheckRequest(protocol_id=protocol_id, model_id=model_id)
    return DrawSubset(caller, request, f"{key:032x}")


def mark(check, marks="marks", caller=STEWARD):
    label_id = label_in(caller.project).label_id
    return SealMarks(caller, check, label_id, {"model": table(marks)}, check.units)


def add_dataset(rows="rows", name="holdout", holdout_id=None, caller=STEWARD):
    label_id = label_in(caller.project).label_id
    columns = {"entity": "customer", "labels": {label_id: "churned"}}
    request = DatasetRequest(
        name=name, file_id=FILE.file_id, columns=columns, holdout_id=holdout_id
    )
    return AddDataset(caller, request, FILE, {label_id: CHURNED}, stored(rows))


def build(holdout_id=None, test=0.2, caller=STEWARD):
    request = BuildRequest(
        snapshot_id=SNAPSHOT.snapshot_id,
        labels=[label_in(caller.project).label_id],
        window={"start": EPOCH.replace(year=2025), "end": EPOCH},
        split={"test": test},
        holdout_id=holdout_id,
    )
    return RequestBuild(caller, request, SNAPSHOT, {}, 1)


def model(dataset_id, name="gbdt", **fields):
    return scorers.model_registered(ModelRequest(name=name, dataset_id=dataset_id, **fields))


def seal(scorer_id, dataset_id, values="values", caller=AUTHOR, **fields):
    columns = {"entity": "customer", "labels": {label_in(caller.project).label_id: "score"}}
    request = ScoresRequest(
        scorer_id=scorer_id, dataset_id=dataset_id, file_id=FILE.file_id, columns=columns, **fields
    )
    return SealScores(caller, request, table([scorer_id, values]), {})


def evaluate(protocol_id, model_id, split="test", seed=None, caller=AUTHOR):
    request = EvaluationRequest(protocol_id=protocol_id, model_id=model_id, seed=seed)
    return RequestEvaluation(caller, request, split)


def backtest(protocol_id, caller=AUTHOR, **request):
    cutoffs = (EPOCH.replace(year=2025), EPOCH)
    asked = BacktestRequest(protocol_id=protocol_id, **request)
    return RequestBacktest(caller, asked, cutoffs, None, 1)


def batch(step):
    blobs = dict.fromkeys(["events", "roster", "features"], fingerprint(step))
    return ScoringBatch(step=step, steps=2, cutoff=EPOCH, entities=9, labels=(), **blobs)


def measured(job, receipt):
    return EvaluationMeasured(
        **ids_of(job),
        access_id=receipt.access_id,
        standing=receipt.standing,
        findings=fingerprint(job.report_id),
    )


def verdict(measurement, overall="pass", **fields):
    return VerdictIssued(
        **ids_of(measurement),
        report_fingerprint=measurement.findings,
        protocol_fingerprint=fingerprint(measurement.protocol_id),
        provenance="fixture",
        overall=overall,
        confirmatory=measurement.standing.confirmatory,
        not_confirmatory_because=measurement.standing.not_confirmatory_because,
        criteria={"total": 1, "passed": 1, "failed": 0, "not_evaluated": 0},
        access_id=measurement.access_id,
        **fields,
    )


def declare_study(caller=AUTHOR, **terms):
    plan = {"max_units": 100, "looks": 3}
    return declare("live", caller, order="before_outcomes", sequential=plan, **terms)


def start_study(declaration, name="march", caller=AUTHOR, model="gbdt", **fields):
    asked = {"name": name, "protocol_id": protocol_id(declaration.resolved.terms), "model": model}
    return StartStudy(caller, StudyRequest(**asked, **fields))


def _batch(study, rows):
    id_ = next_batch_id(study)
    return {
        "study_id": study.study_id,
        "batch_id": id_,
        "table": table(id_),
        "rows": rows,
        "size": 1,
    }


def predictions(study, rows, by_steward=False):
    keyed = {"first_row": study.rows, "key_columns": {"entity": "customer"}}
    return PredictionsSealed(**_batch(study, rows), **keyed, by_steward=by_steward)


def outcomes(study, settled):
    return OutcomesSupplied(**_batch(study, sum(settled)), settled=settled)


def look_tables(study, look, project="default"):
    scorers = (study.model_id, current_in(project).comparator_id)
    scores = {each: table([each, study.study_id, look]) for each in scorers}
    return LookTables(stored([study.study_id, look]), scores, "before_outcomes_supplied", 0)


class Overlaps:
    """In place of the overlap index: each dataset's test targets, as a set."""

    def __init__(self):
        self.rows = {}

    async def of(self, dataset):
        own = sorted(self.rows.get(dataset.dataset_id, ()))
        shared = {
            id_: sum(1 << place for place, row in enumerate(own) if row in rows)
            for id_, rows in self.rows.items()
            if id_ != dataset.dataset_id
        }
        return {(id_, "test"): Overlap(bits, "ids") for id_, bits in shared.items() if bits}


def erasure(keys="keys", project="default", only=(), touched=(), checked_through=0):
    found = {"only": only, "touched": touched, "checked_through": checked_through}
    return erasures.recorded(fingerprint(keys), 1, project, **found)
