import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.unit.stats.literal import literal
from troth_stats.analysis import analyse
from troth_stats.terms import Runs, Sample

P95 = "quantile@0.95"


def judged(metric=P95, entities=None, weights=None, **scorers):
    rows = np.zeros(len(entities if entities is not None else scorers["a"]))
    sample = Sample("measure", rows, entities, objective="minimize", weights=weights)
    return analyse(sample, scorers, [metric])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(st.integers(-5, 30), st.integers(1, 4)), min_size=1, max_size=60),
    level=st.sampled_from([0.001, 0.25, 0.5, 0.75, 0.9375]),
)
def test_a_quantile_is_numpy_s_inverted_cdf_with_and_without_weights(rows, level):
    values, weights = np.array(rows, float).T
    for given_weights in (None, weights):
        metric = f"quantile@{level}"
        found = judged(metric, weights=given_weights, a=values).estimate(metric, "a")
        assert found.value == literal(metric, values, values, weights=given_weights)


@pytest.mark.parametrize(("count", "level"), [(72, 0.95), (500, 0.95), (30, 0.5), (2000, 0.01)])
def test_the_bounds_are_the_order_statistics_that_scipy_takes(count, level):
    values, metric = np.random.default_rng(0).lognormal(size=count), f"quantile@{level}"
    expected = stats.quantile_test(values, p=level).confidence_interval(0.95)
    assert judged(metric, a=values).estimate(metric, "a").interval() == pytest.approx(expected)


def test_too_few_units_say_how_many_it_takes():
    fast, slow = np.random.default_rng(0).random((2, 71)) + np.array([[0], [100]])
    found = judged(a=fast, b=slow).compare(P95, "a", "b")
    assert (found.interval(), found.at(0.05).reason) == (None, "too_few_units")
    assert "It takes 72" in found.at(0.05).detail
    assert found.at(0.1).interval(0.1)[0] > 99
    assert found.p_value == pytest.approx(2 * 0.95**71, rel=1e-4)


def test_copies_of_a_row_add_nothing_and_independent_rows_of_an_entity_do():
    draw, entities = np.random.default_rng(0), np.repeat(np.arange(1000), 10)
    each = draw.lognormal(size=1000)
    alone = judged(a=each).estimate(P95, "a").interval()
    assert judged(entities=entities, a=each[entities]).estimate(P95, "a").interval() == alone
    varied = judged(entities=entities, a=draw.lognormal(size=10_000)).estimate(P95, "a").interval()
    assert np.ptp(varied) < np.ptp(alone) * 0.6
    few = judged(entities=entities // 20, a=draw.lognormal(size=10_000))
    assert few.estimate(P95, "a").at(0.05).reason == "too_few_units"


def test_a_difference_is_symmetric_and_agrees_with_its_p_value():
    a, b = np.random.default_rng(1).lognormal([[0], [0.5]], size=(2, 400))
    analysis = judged(a=a, b=b, twice=Runs((a, a)))
    found, swapped = analysis.compare(P95, "a", "b"), analysis.compare(P95, "b", "a")
    lower, upper = found.interval()
    assert lower < found.improvement < upper
    assert (swapped.interval(), swapped.p_value) == ((-upper, -lower), found.p_value)
    assert found.interval(found.p_value * 0.999)[0] <= 0 < found.interval(found.p_value)[0]
    assert analysis.compare(P95, "twice", "b").interval() == pytest.approx((lower, upper))


def test_values_that_repeat_still_have_an_interval():
    whole = np.arange(3000.0) % 3
    lower, upper = judged(a=whole, b=whole + 5).compare(P95, "a", "b").interval()
    assert 4.999 < lower < upper < 5.001
