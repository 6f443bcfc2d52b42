"""Method 2: which interval each kind of metric gets, and what it says of its own limits."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.calibration.worlds import Binary, Regression
from troth_contracts.errors import InvalidArgument
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import analyse
from troth_stats.gaps import shared_share
from troth_stats.intervals.counts import ClopperPearson, Tango
from troth_stats.terms import IntervalMethod, Runs, Sample

ALPHAS = (0.2, 0.05, 0.004, 1e-6)


def means(model, reference, objective="maximize", sample=(), **settings):
    rows = Sample("measure", np.zeros(len(model)), objective=objective, **dict(sample))
    scorers = {"a": np.asarray(model), "b": np.asarray(reference)}
    return analyse(rows, scorers, ["mean"], MetricSettings(**settings)).compare("mean", "a", "b")


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize(("ones", "units"), [(0, 20), (1, 20), (17, 50), (50, 50), (900, 100_000)])
def test_one_share_gets_the_exact_binomial_interval(ones, units, alpha):
    expected = stats.binomtest(ones, units).proportion_ci(1 - alpha)
    assert ClopperPearson(ones, units).interval(alpha) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("n", "alpha", "most"), [(50, 0.05, 0.03), (100, 0.004, 0.0026)])
def test_paired_shares_hold_their_level_exactly(n, alpha, most):
    """No simulation: every likely table of wins and losses is weighed by its probability."""
    wins, losses = np.mgrid[:25, :25]
    bounds = np.vectorize(lambda w, k: Tango(int(w), int(k), n).interval(alpha)[0])(wins, losses)
    for win, loss in (np.mgrid[0:8:0.2, 0:8:0.4].reshape(2, -1) / n).T:
        chances = stats.binom.pmf(wins, n, win) * stats.binom.pmf(
            losses, n - wins, loss / (1 - win)
        )
        assert chances[bounds > win - loss].sum() + 1 - chances.sum() < most


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (3, 0), (9, 9), (2, 30), (32, 18), (50, 0)])
def test_paired_shares_leave_out_zero_exactly_from_their_p_value(wins, losses):
    found = Tango(wins, losses, 50)
    for alpha in (*ALPHAS, found.p_value() * 0.999, min(found.p_value() * 1.001, 0.999)):
        lower, upper = found.interval(alpha)
        assert (lower > 0 or upper < 0) == (found.p_value() < alpha)
        assert -1 <= lower <= (wins - losses) / 50 <= upper <= 1
        assert Tango(losses, wins, 50).interval(alpha) == (-upper, -lower)


def test_a_count_of_misses_is_the_share_times_the_rows():
    sample, scorers = Binary(0.3)(np.random.default_rng(0), 200)
    found = analyse(sample, scorers, ["missed"]).compare("missed", "model", "weaker")
    ours, theirs = (sample.truth & (scorers[name] < 0.5) for name in ("model", "weaker"))
    share = means(ours, theirs, "minimize").interval()
    assert found.interval() == pytest.approx(200 * np.array(share))


@pytest.mark.parametrize("clip", [None, 2])
def test_r2_leaves_out_zero_exactly_where_rmse_does(clip):
    rng = np.random.default_rng(1)
    for _ in range(20):
        analysis = analyse(*Regression("t5")(rng, 40), ["r2", "rmse"], MetricSettings(clip=clip))
        r2, rmse = (analysis.compare(name, "model", "weaker") for name in ("r2", "rmse"))
        assert r2.p_value == rmse.p_value
        for alpha in ALPHAS:
            lower, upper = r2.interval(alpha)
            assert (np.sign([lower, upper]) == np.sign(rmse.interval(alpha))).all()
            assert lower < r2.improvement < upper
            swapped = analysis.compare("r2", "weaker", "model").interval(alpha)
            assert swapped == (-upper, -lower)


def test_stray_answers_do_not_make_a_better_scorer_lose_on_macro_f1():
    truth = np.arange(300) % 3
    better = np.where(np.arange(300) < 2, 3, truth)
    worse = np.where(np.arange(300) < 6, (truth + 1) % 3, truth)
    found = [
        analyse(
            Sample("multiclass", truth, classes=4),
            {"a": worse, "b": better},
            ["macro_f1"],
            method=m,
        )
        .compare("macro_f1", "a", "b")
        .improvement
        for m in (IntervalMethod(), IntervalMethod(version=1))
    ]
    assert found[0] < 0 < 0.2 < found[1]


def test_a_rare_class_holds_up_only_the_metrics_that_rest_on_it():
    truth = np.where(np.arange(5000) < 5, 2, np.arange(5000) % 2)
    scorers = {"a": truth, "b": np.where(np.arange(5000) % 50, truth, 1)}
    analysis = analyse(Sample("multiclass", truth, classes=3), scorers, ["accuracy", "macro_f1"])
    assert analysis.compare("accuracy", "a", "b").interval()[0] > 0
    assert analysis.compare("macro_f1", "a", "b").reason == "too_few_units"


def test_marks_allow_for_a_collapse_as_far_as_their_range():
    marks, unseen = np.arange(100) % 2 + 4, 1 - 0.025 ** (1 / 100)
    for limits, room in ((None, 5), ((1, 5), 4), ((0, 10), 10)):
        found = means(marks, marks, range=limits)
        assert found.interval() == pytest.approx((-room * unseen, room * unseen))
        assert (found.unbounded, found.guard()) == (None, "unseen_cases")
    assert means(marks, np.ones(100)).interval()[1] > 3.5 + 0.1


def test_values_outside_the_range_are_refused():
    with pytest.raises(InvalidArgument, match="values of b go outside the label's range, 1 to 5"):
        means(np.ones(30), np.zeros(30), range=(1, 5))


def test_a_figure_says_what_nothing_bounds():
    rng = np.random.default_rng(2)
    real, whole, passes = (
        rng.random((2, 200)),
        rng.integers(0, 6, (2, 200)),
        rng.random((2, 200)) < 0.5,
    )
    assert means(*real).unbounded == means(*whole, "minimize").unbounded == "loss"
    assert means(*real, range=(0, 1)).unbounded is means(*passes, "minimize").unbounded is None
    for sample, expected in (
        ({"weights": rng.lognormal(size=200)}, "weight"),
        ({"weights": rng.choice([1.0, 9.0], 200)}, None),
        ({"entities": np.arange(200).clip(None, 150)}, "entity_size"),
        ({"entities": np.arange(200) // 3}, None),
    ):
        assert means(*passes, sample=sample).unbounded == expected


def test_a_range_bounds_the_errors_of_scorers_that_keep_to_it():
    truth, good, weak = np.random.default_rng(3).random((3, 100))
    scorers = {"good": good, "weak": weak, "wild": weak * 2}
    analysis = analyse(Sample("regression", truth), scorers, ["mae"], MetricSettings(range=(0, 1)))
    assert analysis.compare("mae", "good", "weak").unbounded is None
    assert analysis.compare("mae", "good", "wild").unbounded == "loss"


def test_log_loss_allows_for_its_scorers_surest_score_being_wrong():
    sample, scorers = Binary(0.3)(np.random.default_rng(4), 500)
    scorers["sure"] = np.where(np.arange(500) < 3, sample.truth, scorers["model"])
    analysis = analyse(replace(sample, entities=None), scorers, ["log_loss"])
    usual, sure = (analysis.compare("log_loss", name, "weaker") for name in ("model", "sure"))
    assert usual.interval()[0] > 0 > sure.improvement - 3.6 * 36 / 500 > sure.interval()[0]
    assert (usual.unbounded, analysis.estimate("log_loss", "sure").unbounded) == ("loss", None)


def test_slices_are_correlated_no_further_than_their_entities_are_shared():
    codes = np.arange(100)
    assert [shared_share(codes, codes + shift) for shift in (0, 90, 100)] == pytest.approx(
        [1, 0.1, 0]
    )


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_a_range_that_one_scorer_leaves_bounds_no_difference(metric):
    draw = np.random.default_rng(0)
    truth = draw.random(200)
    outside = truth + draw.normal(size=200) / 5
    inside = outside.clip(0, 1)
    scorers = {"in": inside, "out": outside, "runs": Runs((inside, inside**2))}
    scorers["mixed"] = Runs((inside, outside))
    ranged, free = (
        analyse(Sample("regression", truth), scorers, [metric], MetricSettings(range=limits))
        for limits in ((0, 1), None)
    )
    for pair in (("in", "out"), ("out", "in"), ("runs", "out"), ("in", "mixed")):
        found = ranged.compare(metric, *pair)
        assert found.interval() == free.compare(metric, *pair).interval()
        assert found.unbounded == "loss"
