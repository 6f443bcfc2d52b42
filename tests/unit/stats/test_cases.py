"""Small inputs that are easy to get wrong."""

import numpy as np
import pytest

from tests.unit.stats.literal import SETTINGS, TASKS, metrics_of, problem
from troth_contracts.errors import InvalidArgument
from troth_metrics.catalog import METRICS
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import analyse, point
from troth_stats.terms import IntervalMethod, Sample


def binary(truth, scores, metric, **parameters):
    sample = Sample("binary", np.array(truth))
    return point(sample, np.array(scores), metric, MetricSettings(**parameters))


def means(model, reference, entities=None, **method):
    sample = Sample("measure", np.zeros(len(model)), entities)
    analysis = analyse(
        sample, {"a": model, "b": reference}, ["mean"], method=IntervalMethod(**method)
    )
    return analysis.compare("mean", "a", "b")


def test_ten_more_right_and_none_more_wrong_passes_because_it_is_paired():
    model, reference = np.arange(100) < 70, np.arange(100) < 60
    paired = means(model, reference, kind="paired_t")
    assert paired.improvement == pytest.approx(0.1)
    assert paired.interval() == pytest.approx((0.040, 0.160), abs=5e-4)
    assert means(model, reference, kind="mcnemar").p_value == pytest.approx(0.00195, abs=5e-6)
    assert means(model, reference, kind="mcnemar").interval()[0] > 0
    assert means(model, reference).interval()[0] > 0


def test_four_entities_of_25_rows_are_four_units():
    found = means(np.repeat([1, 1, 1, 0], 25), np.zeros(100), np.arange(100) // 25)
    assert (found.units, found.reason, found.improvement) == (4, "too_few_units", 0.75)
    assert found.interval() is found.p_value is None


def test_direction_is_never_guessed_and_scores_are_never_binned():
    for metric in ("auc", "average_precision"):
        assert binary([1, 0, 0, 0], [0.9, 0.3, 0.2, 0.1], metric) == 1
    assert binary([1, 1, 0, 0], [0.1, 0.3, 0.2, 0.9], "auc") == 0.25
    assert binary([0, 0, 1, 1], [1e-9, 2e-9, 3e-9, 4e-9], "auc") == 1


def test_a_tie_across_the_cut_is_shared_unless_keys_are_to_decide():
    case = [1, 1, 0, 0, 0, 0], [0.9, 0.5, 0.5, 0.5, 0.1, 0.1], "precision@list"
    assert binary(*case, list_size=2) == 2 / 3
    assert binary(*case, list_size=2, ties="entity_key") == 1
    assert binary(np.arange(100) < 10, np.full(100, 0.5), "lift@10pct") == 1


def test_billions_of_tied_pairs_do_not_overflow():
    assert binary(np.arange(100_000) % 2, np.ones(100_000), "auc") == 0.5


@pytest.mark.parametrize(("positives", "reason"), [(1, "too_few_units"), (0, "single_class")])
def test_a_rare_or_absent_class_is_no_evidence(positives, reason):
    sample, scores = Sample("binary", np.arange(50) < positives), np.linspace(0, 1, 50)
    analysis = analyse(sample, {"a": scores, "b": 1 - scores}, metrics_of("binary"), SETTINGS)
    for name in metrics_of("binary"):
        is_spared = positives and METRICS[name].rests_on in ("everyone", "negatives")
        assert analysis.compare(name, "a", "b").reason == (None if is_spared else reason), name
    assert (analysis.estimate("auc", "a").value is None) == (positives == 0)


@pytest.mark.parametrize("kind", ["bootstrap", "mcnemar"])
def test_twenty_cases_that_both_get_right_do_not_show_non_inferiority(kind):
    assert means(np.ones(20), np.ones(20), kind=kind).interval()[0] < -0.15


@pytest.mark.parametrize("method", [{}, {"interval": "percentile"}, {"kind": "paired_t"}])
def test_differences_that_vary_only_by_rounding_are_degenerate(method):
    values = np.random.default_rng(0).normal(size=500)
    for reference in (values, values - values.mean(), values + 1e6):
        assert means(reference + 0.1, reference, **method).reason == "degenerate_interval"
        assert means(reference, reference, **method).reason == "degenerate_interval"


def test_undefined_figures_are_none_with_a_reason():
    sample, scorers = problem("binary")
    scorers |= {"silent": np.zeros(150), "logits": 10 * scorers["a"]}
    analysis = analyse(sample, scorers, ["precision", "brier", "mae"])
    silent, logits = (
        analysis.compare("precision", "silent", "a"),
        analysis.estimate("brier", "logits"),
    )
    assert (silent.model, silent.improvement, silent.reason) == (None, None, "too_few_units")
    assert silent.reference > 0.5
    assert (logits.value, logits.reason) == (None, "metric_not_applicable")
    assert analysis.estimate("mae", "a").reason == "metric_not_applicable"
    flat = analyse(Sample("regression", np.full(150, 0.1)), scorers, ["r2"]).estimate("r2", "a")
    assert (flat.value, flat.reason) == (None, "single_class")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("entities", [0, 1, 2, 4, 6])
def test_tiny_samples_give_finite_figures_or_none(task, entities):
    sample, scorers = problem(task, entities=entities, clustered=True, tied=True)
    method = IntervalMethod(resamples=200, min_units=2, min_class_units=1)
    analysis = analyse(sample, scorers, metrics_of(task), SETTINGS, method)
    for metric in metrics_of(task):
        found = analysis.compare(metric, "a", "c")
        assert (found.interval() is None) == (found.reason is not None) == (found.p_value is None)
        assert found.reason or entities >= 2
        figures = (found.model, found.improvement, found.p_value, *(found.interval() or ()))
        assert np.isfinite([figure for figure in figures if figure is not None]).all()


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_the_unit_of_measurement_changes_nothing(scale):
    sample, scorers = problem("regression")
    scaled = Sample("regression", scale * sample.truth), {k: scale * v for k, v in scorers.items()}
    for metric, factor in (("mae", scale), ("rmse", scale), ("r2", 1)):
        usual = analyse(sample, scorers, [metric]).compare(metric, "a", "b")
        found = analyse(*scaled, [metric]).compare(metric, "a", "b")
        assert np.divide(found.interval(), factor) == pytest.approx(usual.interval())
        assert found.p_value == pytest.approx(usual.p_value)


@pytest.mark.parametrize(
    ("reason", "sample", "values", "metric", "kind"),
    [
        ("length_mismatch", ("binary", [0, 1]), [1], "auc", "bootstrap"),
        ("length_mismatch", ("binary", [0, 1], [0]), [1, 2], "auc", "bootstrap"),
        ("values_not_finite", ("binary", [0, 1]), [1, np.nan], "auc", "bootstrap"),
        ("values_not_finite", ("regression", [0, 1]), [1, 1e200], "mae", "bootstrap"),
        ("unknown_class", ("binary", [0, 2]), [1, 2], "auc", "bootstrap"),
        ("unknown_class", ("multiclass", [0, 1]), [0, 7], "accuracy", "bootstrap"),
        ("rows_not_sorted", ("binary", [0, 1], [1, 0]), [1, 2], "auc", "bootstrap"),
        ("list_size_missing", ("binary", [0, 1]), [1, 2], "recall@list", "bootstrap"),
        ("method_does_not_fit_metric", ("binary", [0, 1]), [1, 2], "f1", "delong"),
        ("method_needs_one_row_per_entity", ("binary", [0, 1], [0, 0]), [1, 2], "auc", "delong"),
        ("method_needs_binary_values", ("measure", [0, 0]), [1, 2], "mean", "mcnemar"),
    ],
)
def test_bad_input_is_refused_by_name(reason, sample, values, metric, kind):
    with pytest.raises(InvalidArgument) as refusal:
        analyse(Sample(*sample), {"a": values}, [metric], method=IntervalMethod(kind))
    assert refusal.value.reason == reason
