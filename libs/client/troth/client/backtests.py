"""Backtests and injection tests, with the calls on event data that lead up to them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from troth.client.bundles import BundleCalls, bundle_id
from troth.client.calls import Steps, call
from troth.client.evaluations import only_protocol_for
from troth.client.event_data import EventDataCalls
from troth.client.jobs import AnyJob, result_of
from troth.client.names import Ref, resolve
from troth.client.scoring import ScoringCalls, answer, scorer_for
from troth.client.steps import get, listed, post, segment
from troth_contracts.backtests import Backtest, BacktestCheck, BacktestRecord, Counting, Engine
from troth_contracts.config_files import as_model
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.injection import Fixture, InjectionTest, InjectionTestRecord

if TYPE_CHECKING:
    from troth.scoring.scorers import Scoring, UserScorer


class BacktestCalls(EventDataCalls, BundleCalls, ScoringCalls):
    @call
    def backtest(
        self,
        model: Ref | None = None,
        protocol: Ref | None = None,
        *,
        bundle: Ref | None = None,
        slot: str | None = None,
        engine: Engine = "test_anchors",
        cutoffs: Sequence[datetime | date | str | float] | None = None,
        every: str | int | None = None,
        counting: Counting = "timely",
        useful_within_days: float | None = None,
        alert_at: Mapping[str, float] | None = None,
        scoring: "Scoring | None" = None,
        anyway: bool = False,
        wait: bool = True,
        timeout: float | None = None,
        on_progress: Callable[[str], None] | None = None,
    ) -> Steps[Backtest]:
        """Measure each scorer's days of warning, and its false alerts.

        Give one of `model`, `bundle` and `slot`. Give `cutoffs`, or `every`: a span such as "7d",
        or "anchor". `engine` is "test_anchors" to replay sealed scores, or "full_book_out_of_time"
        to score every entity at each cutoff. `counting` says which alerts earn a lead time:
        "timely" ones, or "any_earlier". An alert is timely if the outcome follows within
        `useful_within_days`. `alert_at` has a threshold for "model" and for each comparator, in
        place of a budget.

        A backtest is a look at the holdout, so unless `anyway` it stops while that is fresh. The
        full book waits for a worker, or with `scoring` this call is that worker. With `wait=False`
        it returns at once, and `timeout` bounds the wait in seconds. `on_progress` is told what the
        job is doing.

        >>> client.backtest("gbdt", "churn").report
        """
        if engine == "full_book_out_of_time" and model is not None and not (bundle or slot):
            # A worker is addressed by bundle. The same model always gives the same one.
            bundle = yield from BundleCalls.add_bundle(self, model)
            model = None
        request, released = yield from _subject(model, bundle, slot, protocol)
        request |= {
            "engine": engine,
            "cutoffs": list(cutoffs) if cutoffs else None,
            "every": every,
            "counting": counting,
            "useful_within_days": useful_within_days,
            "alert_at": dict(alert_at) if alert_at else None,
        }
        if scoring is not None and engine == "test_anchors":
            raise InvalidArgument(
                "scoring_not_used",
                "A replay reads sealed scores, and runs no scorer. Leave it out, or ask for the "
                "full book.",
            )
        scorer = (yield from scorer_for(released, scoring)) if scoring and released else None
        if not anyway:
            check = yield from post(BacktestCheck, "/v1/backtests/check", **request)
            if check.fresh and not check.already_requested:
                raise FailedPrecondition(
                    "would_waste_holdout",
                    "A backtest is a look at the holdout, which is still fresh: no evaluation "
                    "after it could be confirmatory. Evaluate first.\nNothing was spent. To go "
                    "ahead, add --anyway (in Python, anyway=True).",
                )
        job = yield from post(Backtest, "/v1/backtests", **request)
        path = f"/v1/backtests/{job.backtest_id}"
        return (yield from _ended(job, path, scorer, timeout, on_progress)) if wait else job

    @call
    def backtest_by_id(self, backtest_id: str) -> Steps[Backtest]:
        """The backtest with this `backtest_id` as it stands, with its report once it has one.

        >>> client.backtest_by_id(job.backtest_id).status
        """
        return get(Backtest, f"/v1/backtests/{segment(backtest_id)}")

    @call
    def backtests(
        self, /, *, limit: int | None = None, **filters: str
    ) -> Steps[list[BacktestRecord]]:
        """Backtests, newest first: all, or `limit` of them.

        Filter by `model_id`, `bundle_id`, `dataset_id`, `protocol_id` or `status`.

        >>> client.backtests(status="running")
        """
        return listed(BacktestRecord, "/v1/backtests", limit, **filters)

    @call
    def injection_test(
        self,
        fixture: Fixture | Mapping[str, Any] | str | PathLike[str],
        protocol: Ref | None = None,
        *,
        bundle: Ref | None = None,
        slot: str | None = None,
        snapshot: Ref | None = None,
        scoring: "Scoring | None" = None,
        wait: bool = True,
        timeout: float | None = None,
        on_progress: Callable[[str], None] | None = None,
    ) -> Steps[InjectionTest]:
        """Run the harness on the ledger. It waits for a worker, unless `scoring` is given.

        `fixture` says what to plant, in generated events or in those of `snapshot`. Give one of
        `bundle` and `slot`. Waiting is as in `backtest`.

        >>> client.injection_test("fixture.yaml", slot="live", scoring="detector:score")
        """
        if not isinstance(fixture, Fixture):
            fixture = as_model(fixture, Fixture)
        request, released = yield from _subject(None, bundle, slot, protocol)
        scorer = (yield from scorer_for(released, scoring)) if scoring and released else None
        snapshot_id = None if snapshot is None else (yield from resolve("snapshots", snapshot))
        job = yield from post(
            InjectionTest,
            "/v1/injection-tests",
            fixture=fixture,
            snapshot_id=snapshot_id,
            **request,
        )
        path = f"/v1/injection-tests/{job.injection_test_id}"
        return (yield from _ended(job, path, scorer, timeout, on_progress)) if wait else job

    @call
    def injection_tests(
        self, /, *, limit: int | None = None, **filters: str
    ) -> Steps[list[InjectionTestRecord]]:
        """Injection tests, newest first: all, or `limit` of them.

        Filter by `bundle_id`, `protocol_id` or `status`.

        >>> client.injection_tests(limit=5)
        """
        return listed(InjectionTestRecord, "/v1/injection-tests", limit, **filters)


def _subject(
    model: Ref | None, bundle: Ref | None, slot: str | None, protocol: Ref | None
) -> Steps[tuple[dict[str, Any], str | None]]:
    """The request's ids, and the id of the bundle that it is about, if any."""
    if [model, bundle, slot].count(None) != 2:
        raise InvalidArgument("subject_required", "Give exactly one of a model, bundle and slot.")
    released = None
    if model is not None:
        request = {"model_id": (yield from resolve("models", model))}
    elif bundle is not None:
        request = {"bundle_id": (released := (yield from bundle_id(bundle)))}
    else:
        request = {"slot": str(slot)}
        released = (yield from BundleCalls.slot(None, str(slot))).bundle_id
    if protocol is None:
        found = (yield from BundleCalls.bundle(None, released)) if released else None
        protocol = yield from only_protocol_for(found.model_id if found else request["model_id"])
    return request | {"protocol_id": (yield from resolve("protocols", protocol))}, released


def _ended(
    job: AnyJob,
    path: str,
    scorer: "UserScorer | None",
    timeout: float | None,
    on_progress: Callable[[str], None] | None,
) -> Steps[AnyJob]:
    score = partial(answer, path, scorer) if scorer else None
    return result_of(type(job), path, timeout, on_progress, score)
