"""What users and workers do. To simulate a new command, add an action here.

An action makes its choices, and returns a function that carries them out and can be repeated.
"""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

from tests.unit.domain import commands as the
from tests.unit.domain.memory import time_of
from troth_backtest.handlers import backtests as backtest_handlers
from troth_backtest.handlers import injection_tests as injection_handlers
from troth_backtest.handlers.scoring import load_scoring
from troth_contracts.bundles import ActivationRequest, BundleRequest, RollbackRequest
from troth_contracts.datasets import DatasetBuilt, ModelRequest
from troth_contracts.errors import TrothError, Unavailable
from troth_contracts.evaluations import TrialCompleted
from troth_contracts.event_data import Progress
from troth_contracts.events import JobStarted, decode
from troth_contracts.evidence import Look
from troth_contracts.holdouts import OutsideLookRequest
from troth_contracts.injection import InjectionTestCompleted, InjectionTestRequest
from troth_domain import (
    backtests,
    datasets,
    erasures,
    evaluations,
    holdouts,
    human_checks,
    injection_tests,
    protocols,
    scores,
    scoring,
    slots,
    steps,
    verdicts,
)
from troth_domain.backtests import BACKTEST_JOBS
from troth_domain.commands import Caller
from troth_domain.datasets import BUILD_JOBS, DATASETS
from troth_domain.evaluations import EVALUATION_JOBS, EVALUATIONS, JOBS_BY_SPLIT, TRIAL_JOBS
from troth_domain.human_checks import HUMAN_CHECKS
from troth_domain.injection_tests import INJECTION_TEST_JOBS, INJECTION_TESTS
from troth_domain.jobs import CancelJob, ExpireJob, FinishJob, ReportProgress, StartJob
from troth_domain.protocols import PROTOCOLS
from troth_domain.scorers import BUNDLES, MODELS
from troth_evaluation.handlers import load_request
from troth_evaluation.looks import StudyLooks
from troth_ledger.canonical import fingerprint
from troth_protocol_registry.handlers import scorers
from troth_protocol_registry.handlers.datasets import load_build
from troth_protocol_registry.handlers.human_checks import load_draw, load_marks
from troth_protocol_registry.handlers.looks import Looks
from troth_protocol_registry.handlers.protocols import load_declared, withdraw
from troth_protocol_registry.handlers.scores import load_sealed
from troth_protocol_registry.handlers.steps import load_steps
from troth_records.job_inputs import inputs_of
from troth_runtime.commands import finder, loader
from troth_runtime.jobs.requests import request_job
from troth_runtime.jobs.subscribers import Delivery

ACTIONS = {}
"""Each action, and how often it is chosen."""


def action(weight):
    return lambda function: ACTIONS.update({function: weight}) or function


def looks(world):
    """A new one for each command, as if each came to another replica."""
    return Looks(world.installation, world.overlaps)


@action(1)
def declare(world):
    command = the.declare(
        f"p{world.rng.randrange(3)}", world.author, looks=world.rng.choice([1, 1, 2, 3])
    )
    command = the.with_human_check(command) if world.rng.random() < 0.2 else command
    load = partial(load_declared, command.resolved.terms)
    return partial(world.runtime.execute, command, protocols.declare, load)


@action(0.1)
def withdraw_protocol(world):
    command = protocols.WithdrawProtocol(world.steward, "a mistake")
    return partial(
        withdraw, world.runtime, world.any(PROTOCOLS, or_foreign=True).protocol_id, command
    )


@action(2)
def add_dataset(world):
    """Its 100 rows may be another dataset's, wholly, in part or only just."""
    first = 100 * world.rng.randrange(12) + world.rng.choice([0, 0, 0, 2, 50, 97])
    holdout_id = world.rng.choice([None, None, None, f"q{world.rng.randrange(3)}"])
    command = the.add_dataset(first, holdout_id=holdout_id, caller=world.steward)
    world.overlaps.rows[command.dataset_id] = set(range(first, first + 100))
    return partial(
        world.runtime.execute, command, datasets.add, finder(DATASETS, command.dataset_id)
    )


@action(0.5)
def request_build(world):
    command = the.build(test=world.rng.choice([0.2, 0.5]), caller=world.steward)
    load = partial(load_build, command)
    return partial(request_job, world.runtime, BUILD_JOBS, command, datasets.request_build, load)


@action(3)
def register_model(world):
    version = world.rng.choice([None, "1"])
    dataset = world.any(DATASETS, last=2, or_foreign=True, snapshot_id=None)
    request = ModelRequest(
        name=f"m{world.rng.randrange(3)}", dataset_id=dataset.dataset_id, version=version
    )
    return partial(scorers.register_model, world.runtime, world.author, request)


@action(12)
def seal_scores(world):
    rng, model = world.rng, world.any(MODELS)
    command = the.seal(
        rng.choice([model.model_id, model.model_id, the.current_in(world.project).comparator_id]),
        model.dataset_id,
        values=rng.random() < 0.1,
        caller=rng.choice([world.author, world.steward]),
        run=rng.choice([None] * 9 + ["2"]),
        split=rng.choice(["test"] * 4 + ["validation"]),
    )
    return partial(
        world.runtime.execute, command, scores.seal, partial(load_sealed, command.request)
    )


@action(2)
def score_step(world):
    """Of two steps. The receipt comes with the first answer, which opens the second."""
    model, step = world.any(MODELS), world.rng.randint(1, 2)
    whole = replace(the.seal(model.model_id, model.dataset_id, caller=world.author), in_steps=True)
    command = steps.SealStep(world.author, step, the.table(step), whole if step == 2 else None)

    async def answer():
        if step == 1:
            await looks(world).take(world.author, steps.look(model))
        await world.runtime.execute(command, steps.seal, partial(load_steps, model.model_id))

    return answer


@action(0.5)
def replace_scores(world):
    ids = the.current_in(world.project).comparator_id, world.any(MODELS).dataset_id
    command = the.seal(*ids, "right", world.steward, replace=True)
    load = partial(load_sealed, command.request)
    return partial(world.runtime.execute, command, scores.seal, load)


@action(12)
def request_evaluation(world):
    protocol_id = world.any(PROTOCOLS, last=9, or_foreign=True).protocol_id
    model_id = world.any(MODELS, or_foreign=True).model_id
    split = world.rng.choice(["test"] * 4 + ["validation"])
    command = the.evaluate(
        protocol_id, model_id, split, world.rng.choice([None] * 4 + [1]), world.author
    )
    load, kind = partial(load_request, command), JOBS_BY_SPLIT[split]
    return partial(request_job, world.runtime, kind, command, evaluations.request, load)


@action(1)
def draw_subset(world):
    protocol_id, model_id = world.any(PROTOCOLS, last=9).protocol_id, world.any(MODELS).model_id
    command = the.draw(protocol_id, model_id, world.rng.getrandbits(128), world.steward)
    load = partial(load_draw, command.request)
    return partial(world.runtime.execute, command, human_checks.draw, load)


@action(0.5)
def seal_marks(world):
    check = world.any(HUMAN_CHECKS)
    command = the.mark(check, world.rng.random() < 0.1, world.steward)
    return partial(
        world.runtime.execute, command, human_checks.seal_marks, partial(load_marks, check)
    )


@action(0.3)
def export_outcomes(world):
    look = holdouts.export_look(world.steward, world.any(DATASETS), "test", "development")
    return partial(looks(world).take, world.steward, look)


@action(0.2)
def record_outside_look(world):
    name = world.any(DATASETS, or_foreign=True).holdout
    return partial(looks(world).record_outside, world.author, name, OutsideLookRequest())


@action(0.1)
def erase(world):
    touched = world.rng.choice([[], [world.any(DATASETS, status="ready")]])
    event = the.erasure(world.rng.randrange(3), world.project, (), touched, world.cursor.position)
    command, load = (
        erasures.Erase(world.steward, event),
        finder(erasures.ERASURES, event.erasure_id),
    )
    return partial(world.runtime.execute, command, erasures.erase, load)


@action(1)
def release_bundle(world):
    request = BundleRequest(model_id=world.any(MODELS, or_foreign=True).model_id)
    return partial(scorers.release_bundle, world.runtime, world.author, request)


@action(1)
def move_slot(world):
    if world.rng.random() < 0.3:
        command = slots.RollBack(world.author, RollbackRequest())
        return partial(scorers.roll_back, world.runtime, "live", command)
    request = ActivationRequest(bundle_id=world.any(BUNDLES, or_foreign=True).bundle_id)
    return partial(scorers.activate, world.runtime, slots.Activate(world.author, "live", request))


@action(0.5)
def request_backtest(world):
    model_id = world.any(MODELS, or_foreign=True).model_id
    command = the.backtest(world.any(PROTOCOLS).protocol_id, world.author, model_id=model_id)
    load = partial(backtest_handlers.load_request, command, model_id)
    return partial(request_job, world.runtime, BACKTEST_JOBS, command, backtests.request, load)


@action(0.5)
def request_injection_test(world):
    protocol_id, bundle_id = (
        world.any(PROTOCOLS).protocol_id,
        world.any(BUNDLES, or_foreign=True).bundle_id,
    )
    fixture = {"background": {}}
    asked = InjectionTestRequest(protocol_id=protocol_id, bundle_id=bundle_id, fixture=fixture)
    command = injection_tests.RequestInjectionTest(world.author, asked, bundle_id, 1)
    decide, load = injection_tests.request, partial(injection_handlers.load_request, command)
    return partial(request_job, world.runtime, INJECTION_TEST_JOBS, command, decide, load)


@action(2)
def answer_step(world):
    job_id, rng = world.any(INJECTION_TESTS, or_foreign=True).injection_test_id, world.rng
    command = scoring.SealAnswer(world.author, rng.randint(1, 2), the.table(rng.random() < 0.1))
    load = partial(load_scoring, INJECTION_TESTS, job_id)
    return partial(world.runtime.execute, command, scoring.seal, load)


def _runtime_of(world, job):
    return world.installation.within(job.project)


def _caller_of(job):
    return Caller.service("test", job.project)


async def _evaluate(world, job):
    inputs = await inputs_of(_runtime_of(world, job).records(), job)
    receipt = await looks(world).take(_caller_of(job), evaluations.look(job.report_id, job, inputs))
    if job.split == "test":
        return the.measured(job, receipt)
    done = {"report_fingerprint": fingerprint(1), "overall": "pass", "access_id": receipt.access_id}
    return TrialCompleted(**evaluations.ids_of(job), **done)


async def _backtest(world, job):
    inputs = await inputs_of(_runtime_of(world, job).records(), job)
    receipt = await looks(world).take(
        _caller_of(job), inputs.look(job.backtest_id, "backtest", job.seed)
    )
    return backtests.completed(job, receipt.access_id, fingerprint(1))


async def _build(world, job):
    command = ReportProgress(
        _caller_of(job), job.launched_position, Progress(step="building", done=0.5)
    )
    await world.runtime.execute(command, BUILD_JOBS.report, loader(DATASETS, job.dataset_id))
    named = job.model_dump(include={"dataset_id", "name", "labels", "snapshot_id"})
    return DatasetBuilt(**named, **the.stored(job.dataset_id)._asdict())


async def _inject(world, job):
    if len(job.answers) < 2:
        return scoring.requested(job, the.batch(len(job.answers) + 1))
    ids = job.model_dump(include={"injection_test_id", "protocol_id", "bundle_id"})
    blobs = dict.fromkeys(["result_fingerprint", "control_alerts"], fingerprint(1))
    return InjectionTestCompleted(**ids, **blobs, overall="pass")


WORK = {
    "evaluation": (EVALUATION_JOBS, _evaluate),
    "trial": (TRIAL_JOBS, _evaluate),
    "backtest": (BACKTEST_JOBS, _backtest),
    "dataset": (BUILD_JOBS, _build),
    "injection_test": (INJECTION_TEST_JOBS, _inject),
}


def messages(world):
    """What the durable consumers deliver: each launch of a job, measurement and open look."""
    wanted = (
        *(f"troth.{noun}.requested." for noun in WORK),
        "troth.evaluation.measured.",
        "troth.study.look_opened.",
    )
    return [entry for entry in world.ledger.entries if entry.type.startswith(wanted)]


class _StudyLooks(StudyLooks):
    """The real handler. Its worker decides at random, so two of them may disagree."""

    def __init__(self, world):
        async def run(_, sealed, seed, seen, look):
            await world.pause()
            plan = sealed.terms.sequential
            decision = world.rng.choice(["pass", "fail", *["continue"] * 4 * (look < plan.looks)])
            return Look(
                look=look, units=plan.units_at(look), z_boundary=2, alpha=0.05, decision=decision
            )

        async def take_receipt(runtime, look, _):
            return await looks(world).take(runtime.caller, look)

        super().__init__(world.installation, SimpleNamespace(run=run), take_receipt)


async def handle(world, entry):
    runtime = _runtime_of(world, decode(entry.type, entry.data))
    _, noun, verb, _ = entry.type.split(".")
    records = await runtime.at(entry.position)
    if verb == "look_opened":
        await _StudyLooks(world).handle(Delivery(decode(entry.type, entry.data), entry))
        return
    if verb == "measured":
        measured = decode(entry.type, entry.data)
        answer = the.verdict(measured, world.rng.choice(["pass", "fail"]))
        if answer.confirmatory and world.rng.random() < 0.15:
            answer = the.verdict(measured, "incomplete", spent_no_look=True)
        elif world.rng.random() < 0.05:
            answer = verdicts.declined(measured, "findings_unreadable")
        command = verdicts.AnswerMeasurement(runtime.caller, entry.position, answer)
        await runtime.execute(command, verdicts.answer, loader(EVALUATIONS, entry.subject), records)
        return
    kind, work = WORK[noun]
    load = loader(kind.records, entry.subject)
    begun = await runtime.execute(
        StartJob(runtime.caller, entry.position, 4), kind.start, load, records
    )
    if not any(isinstance(event, JobStarted) for event in begun.events):
        return
    try:
        event = await work(world, begun.state)
    except Unavailable:
        raise
    except TrothError as error:
        event = kind.failed(begun.state, f"job_failed:{error.reason}")
    finish = FinishJob(runtime.caller, entry.position, [event])
    await runtime.execute(finish, kind.finish, load, await runtime.at(begun.position))


@action(20)
def deliver(world):
    """Mostly a new message, perhaps to two workers at once, and sometimes an old one again."""
    if not (found := messages(world)):
        raise Unavailable("nothing_yet", "")
    return partial(handle, world, world.rng.choice(found[-world.rng.choice([3, 3, 30]) :]))


@action(1)
def cancel(world):
    kind, _ = world.rng.choice([WORK["evaluation"], WORK["evaluation"], *WORK.values()])
    job = world.any(kind.records, or_foreign=True)
    command = CancelJob(world.rng.choice([world.author, world.steward]))
    load = loader(kind.records, kind.id_of(job))
    return partial(world.runtime.execute, command, kind.cancel, load)


@action(2)
def sweep(world):
    kind, _ = world.rng.choice([WORK["evaluation"], *WORK.values()])
    job = world.any(kind.records, status="running")
    return partial(expire, world, kind, job, world.rng.choice([2, 20, 200]))


async def expire(world, kind, job, seconds):
    command = ExpireJob(
        _caller_of(job), time_of(len(world.ledger.entries)), timedelta(seconds=seconds)
    )
    await world.runtime.execute(command, kind.expire, loader(kind.records, kind.id_of(job)))
