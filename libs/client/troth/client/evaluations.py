"""Evaluations, trials and verdicts."""

from collections.abc import Sequence
from typing import Any

from troth.client.calls import Request, Steps, call
from troth.client.datasets import fitting_protocols
from troth.client.jobs import result_of, succeeded, wait_for
from troth.client.names import Ref, id_filters, id_of, only, resolve, unknown
from troth.client.protocols import ProtocolCalls
from troth.client.scorers import ScorerCalls
from troth.client.steps import get, listed, parse, post
from troth_contracts.errors import FailedPrecondition, InvalidArgument, NotFound
from troth_contracts.evaluations import (
    Evaluation,
    EvaluationCheck,
    EvaluationRecord,
    VerdictRecord,
)


class EvaluationCalls:
    @call
    def evaluate(
        self,
        model: Ref,
        protocol: Ref | None = None,
        *,
        seed: int | None = None,
        anyway: bool = False,
        wait: bool = True,
        timeout: float | None = None,
    ) -> Steps[Evaluation]:
        """Judge a model on its dataset's test split, which is a look at the holdout.

        Unless `anyway`, it stops before spending a fresh holdout on something that cannot be a
        confirmatory pass. `protocol` may be left out where only one can judge the dataset. `seed`
        is by default the protocol's. With `wait=False` it returns at once, and `timeout` bounds the
        wait in seconds.

        >>> client.evaluate("gbdt", "churn").report.verdict.overall
        """
        request = yield from _request(model, protocol, seed)
        if not anyway:
            yield from _refuse_waste(request)
        return (yield from _judged("/v1/evaluations", request, wait, timeout))

    @call
    def evaluate_all(
        self,
        models: Sequence[Ref],
        protocol: Ref | None = None,
        *,
        seed: int | None = None,
        anyway: bool = False,
        timeout: float | None = None,
    ) -> Steps[list[Evaluation]]:
        """Judge several candidate `models` in turn, each as one of the protocol's `looks`.

        Scores that are sealed after the first look cannot be confirmatory. So unless `anyway`, all
        are checked before any is judged. `protocol` and `seed` are as in `evaluate`.

        >>> [it.report.verdict.overall for it in client.evaluate_all(["forest", "gbdt"], "churn")]
        """
        requests = []
        for model in models:
            if (request := (yield from _request(model, protocol, seed))) in requests:
                raise InvalidArgument("invalid_option", f"{model!r} is named twice. Keep one.")
            requests.append(request)
        for model, request in zip(models, requests, strict=True) if not anyway else ():
            record = yield from ProtocolCalls.protocol(None, request["protocol_id"])
            if len(requests) > record.terms.looks:
                raise FailedPrecondition(
                    "more_candidates_than_looks",
                    f"Protocol {record.name!r} has `looks: {record.terms.looks}`, so of "
                    f"{len(requests)} candidates the later ones would be exploratory. Nothing was "
                    "spent. Judge fewer, or add --anyway (in Python, anyway=True).",
                )
            yield from _refuse_waste(request, f"Judging {getattr(model, 'name', model)}")
        judged = []
        for request in requests:
            judged.append((yield from _judged("/v1/evaluations", request, True, timeout)))
        return judged

    @call
    def check(
        self, model: Ref, protocol: Ref | None = None, *, seed: int | None = None
    ) -> Steps[EvaluationCheck]:
        """What `evaluate` would do with the same `model`, `protocol` and `seed`. It spends nothing.

        `smallest_gains` estimates how large an improvement each criterion needs at this size.

        >>> client.check("gbdt", "churn").obstacles
        """
        request = yield from _request(model, protocol, seed)
        return (yield from post(EvaluationCheck, "/v1/evaluations/check", **request))

    @call
    def trial(
        self,
        model: Ref,
        protocol: Ref | None = None,
        *,
        seed: int | None = None,
        wait: bool = True,
        timeout: float | None = None,
    ) -> Steps[Evaluation]:
        """The same terms on the validation split. It spends no look and issues no verdict.

        `model`, `protocol` and `seed` are as in `evaluate`.

        >>> client.trial("gbdt", "churn").report
        """
        request = yield from _request(model, protocol, seed)
        return (yield from _judged("/v1/trials", request, wait, timeout))

    @call
    def evaluation(
        self, evaluation: Ref, *, wait: bool = False, timeout: float | None = None
    ) -> Steps[Evaluation]:
        """An evaluation or a trial by its `report_id`, or a model's latest evaluation.

        `evaluation` is that id or the model. With `wait` it returns once the job has ended, within
        `timeout` seconds. This is not a look.

        >>> client.evaluation("gbdt", wait=True).report
        """
        report_id = getattr(evaluation, "report_id", None) or id_of("models", evaluation)
        if not report_id or report_id.startswith("mdl_"):
            latest = yield from EvaluationCalls.evaluations(self, model=evaluation, limit=1)
            if not latest:
                raise NotFound("not_evaluated", "That model has no evaluation yet. Evaluate it.")
            report_id = latest[0].report_id

        def fetch(path: str) -> Steps[Evaluation]:
            return wait_for(Evaluation, path, timeout) if wait else get(Evaluation, path)

        try:
            return (yield from fetch(f"/v1/evaluations/{report_id}"))
        except NotFound as missing:
            try:
                return (yield from fetch(f"/v1/trials/{report_id}"))
            except NotFound:
                raise missing from None

    @call
    def evaluations(
        self,
        /,
        *,
        model: Ref | None = None,
        protocol: Ref | None = None,
        dataset: Ref | None = None,
        trials: bool = False,
        limit: int | None = None,
        **filters: str,
    ) -> Steps[list[EvaluationRecord]]:
        """Evaluations without their reports, newest first: all, or `limit` of them.

        Filter by `model`, `protocol`, `dataset` or `status`. With `trials`, it lists trials.

        >>> client.evaluations(model="gbdt", status="succeeded")
        """
        filters |= yield from id_filters(model=model, protocol=protocol, dataset=dataset)
        path = "/v1/trials" if trials else "/v1/evaluations"
        return (yield from listed(EvaluationRecord, path, limit, **filters))

    @call
    def verdicts(
        self,
        /,
        *,
        model: Ref | None = None,
        protocol: Ref | None = None,
        limit: int | None = None,
        **filters: str,
    ) -> Steps[list[VerdictRecord]]:
        """Verdicts, newest first: all, or `limit` of them.

        Filter by `model`, `protocol`, `overall`, `artifact_digest` or `protocol_fingerprint`.

        >>> client.verdicts(protocol="churn", overall="pass")
        """
        filters |= yield from id_filters(model=model, protocol=protocol)
        return (yield from listed(VerdictRecord, "/v1/verdicts", limit, **filters))


def _judged(
    path: str, request: dict[str, Any], wait: bool, timeout: float | None
) -> Steps[Evaluation]:
    job = yield from post(Evaluation, path, **request)
    if wait and job.report is None:
        return (yield from result_of(Evaluation, f"{path}/{job.report_id}", timeout))
    return succeeded(job)


def _refuse_waste(request: dict[str, Any], what: str = "This") -> Steps[None]:
    asked = Request("POST", "/v1/evaluations/check", {"estimate": False}, json=request)
    check = parse(EvaluationCheck, (yield asked))
    if check.fresh and check.obstacles and not check.already_requested:
        raise FailedPrecondition(
            "would_waste_holdout",
            f"{what} would spend a fresh holdout, and cannot be a confirmatory pass:"
            + "".join(f"\n  {obstacle}" for obstacle in check.obstacles)
            + "\nNothing was spent. To go ahead, add --anyway (in Python, anyway=True).",
        )


def _request(model: Ref, protocol: Ref | None, seed: int | None) -> Steps[dict[str, Any]]:
    return {**(yield from model_and_protocol(model, protocol)), "seed": seed}


def model_and_protocol(model: Ref, protocol: Ref | None) -> Steps[dict[str, str]]:
    model_id = yield from resolve("models", model)
    if protocol is None:
        protocol = yield from only_protocol_for(model_id)
    return {"model_id": model_id, "protocol_id": (yield from resolve("protocols", protocol))}


def only_protocol_for(model_id: str) -> Steps[str]:
    model = yield from ScorerCalls.model(None, model_id)
    rows = yield from fitting_protocols(model.dataset_id)
    if not rows:
        raise (yield from unknown("protocols", None))
    return only("protocols", None, rows)
