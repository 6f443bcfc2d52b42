import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, softmax

from tests.unit.judging.building import LABELS, criterion, declared, judge, keys, scorers, targets
from troth_judging.sensitivity import smallest_gains


def world(label, rows, each=1, share=0.2, raw=False, seed=0):
    """As many train rows as test rows, and two scorers that share most of what they know."""
    random = np.random.default_rng(seed)
    shape = (2 * rows // each, 3) if label == "kind" else (2 * rows // each,)
    signal = random.normal(size=shape).repeat(each, axis=0)
    model, old = (signal + noise * random.normal(size=signal.shape) for noise in (0.4, 0.7))
    luck = random.gumbel(size=shape) if label == "kind" else random.logistic(size=shape)
    latent = signal + luck.repeat(each, axis=0)
    truth = latent.argmax(axis=1) if label == "kind" else latent
    if label == "y":
        truth = 1 * (latent > np.quantile(latent, 1 - share))
        model, old = (v if raw else expit(v + np.log(share / (1 - share))) for v in (model, old))
    entity = sorted(keys(len(truth) // each) * each)
    dataset = targets(truth, label, entity, split=["train"] * rows + ["test"] * rows)
    if label != "kind":
        return dataset, scorers(dataset, label, model=model, old=old)
    return dataset, {
        name: {
            "": dataset.select(
                "entity",
                "target",
                **{f"probability:kind:{k}": p for k, p in enumerate(softmax(v, axis=1).T)},
            )
        }
        for name, v in (("model", model), ("old", old))
    }


@pytest.mark.parametrize(
    ("label", "metric", "shape"),
    [
        ("y", "auc", {"rows": 200}),
        ("y", "auc", {"rows": 3000, "share": 0.03, "raw": True}),
        ("y", "auc", {"rows": 1000, "each": 5}),
        ("y", "log_loss", {"rows": 1000}),
        ("y", "lift@10pct", {"rows": 2000}),
        ("kind", "macro_f1", {"rows": 600}),
        ("spend", "mae", {"rows": 500}),
    ],
)
def test_the_estimate_is_near_the_real_bar_and_blind_to_the_test_outcomes(label, metric, shape):
    dataset, sealed = world(label, **shape)
    protocol = declared(labels=[label], metrics=[metric], margins={metric: 0.001})
    (estimate,) = smallest_gains(protocol, LABELS, dataset, sealed)
    (real,) = judge(protocol, dataset, sealed).verdict.criteria
    assert estimate.gain == pytest.approx(0.001 + real.improvement - real.ci[0], rel=0.3)

    outcome = pl.col(f"label:{label}")
    blind = dataset.with_columns(pl.when(split="test").then(outcome * 0).otherwise(outcome))
    assert smallest_gains(protocol, LABELS, blind, sealed) == [estimate]


def test_predicted_classes_get_an_estimate_and_a_scorer_with_no_answers_gets_none():
    dataset, sealed = world("kind", 600)
    for runs in sealed.values():
        classes = runs[""].drop("entity", "target").to_numpy().argmax(axis=1)
        runs[""] = dataset.select("entity", "target", pl.Series("class:kind", classes, pl.Int16))
    sealed["mute"] = scorers(dataset, "y", mute=[0.5] * 1200)["mute"]
    protocol = declared(labels=["kind"], metrics=["accuracy"], comparator_ids=["old", "mute"])
    (estimate,) = smallest_gains(protocol, LABELS, dataset, sealed)
    real = judge(protocol, dataset, sealed).verdict.criteria[1]
    assert estimate.gain == pytest.approx(real.improvement - real.ci[0], rel=0.5)


def test_a_size_that_should_hold_too_few_positives_has_no_gain():
    dataset, sealed = world("y", 200, share=0.02)
    (estimate,) = smallest_gains(declared(), LABELS, dataset, sealed)
    assert (estimate.units, estimate.gain) == (200, None)


@pytest.mark.parametrize("method", ["bootstrap", "mcnemar"])
def test_for_pass_rates_it_is_the_fewest_fixes_that_pass_whatever_was_sealed(method):
    protocol = declared(labels=["ok"], metrics=["mean"], method={"kind": method})
    rows, old = targets([0] * 60, "ok"), [0] * 30 + [1] * 30
    found = [
        smallest_gains(protocol, LABELS, rows, scorers(rows, "ok", model=model, old=old))
        for model in (old, [1] * 60, [0.5] * 60)
    ]
    assert found[0] == found[1] == found[2]
    fixes = round(60 * found[0][0].gain)
    results = [
        criterion(protocol, rows, "ok", model=[1] * count + old[count:], old=old).result
        for count in (fixes - 1, fixes)
    ]
    assert results == ["fail", "pass"]


def test_for_any_other_measure_it_is_in_standard_deviations():
    rows, values = targets([0] * 50, "cost"), np.linspace(1, 2, 50)
    protocol = declared(labels=["cost"], metrics=["mean"])
    (found,) = smallest_gains(
        protocol, LABELS, rows, scorers(rows, "cost", model=values, old=values)
    )
    assert found.standard_deviations == pytest.approx(stats.t.ppf(0.975, 49) / 50**0.5)


def test_stand_in_outcomes_keep_to_the_labels_range():
    truth, new, old = np.random.default_rng(0).random((3, 200))
    labels = {"spend": LABELS["spend"].model_copy(update={"range": (0.0, 1.0)})}
    dataset, protocol = targets(truth, "spend"), declared(labels=["spend"], metrics=["mae"])
    sealed = scorers(dataset, "spend", model=new, old=old)
    [estimate] = smallest_gains(protocol, labels, dataset, sealed)
    assert 0.02 < estimate.gain < 0.08
