"""An ONNX file scores the built-in features."""

import numpy as np
import polars as pl
import pytest

from tests.unit.timeline.onnx_models import classifier, logistic
from tests.unit.timeline.scenarios import day, scenario
from troth.scoring.onnx_files import load_onnx
from troth.scoring.scorers import UserScorer
from troth_contracts.errors import TrothError
from troth_contracts.scoring import ScoringTask
from troth_timeline.features import OF_TIMES, entity_features

LABEL = "lbl_" + "0" * 32
EVENTS = scenario(1).table
TASK = ScoringTask(
    step=1,
    steps=1,
    cutoff=day(300),
    entities=EVENTS["entity"].n_unique(),
    labels={LABEL: "churn"},
    features=OF_TIMES,
    observation_time=False,
)


def test_the_score_is_the_positive_classs_probability(tmp_path):
    weights = np.linspace(-0.02, 0.05, len(OF_TIMES))
    found = UserScorer(logistic(tmp_path / "m.onnx", weights, -0.5)).score(EVENTS, TASK)
    features = entity_features(EVENTS, TASK.cutoff, OF_TIMES)
    expected = 1 / (1 + np.exp(0.5 - features.drop("entity").to_numpy() @ weights))
    assert found["entity"].equals(features["entity"])
    assert found[LABEL].to_numpy() == pytest.approx(expected, abs=1e-5)


def scores_of(path, *values):
    return load_onnx(path, None)(pl.DataFrame({"entity": map(str, values), "x": values})).tolist()


@pytest.mark.parametrize("maps", [False, True])
@pytest.mark.parametrize("reversed_", [False, True])
@pytest.mark.parametrize("classes", [[0, 1], [-1, 1], ["no", "yes"]])
def test_the_score_rises_with_the_models_own_positive_class(tmp_path, classes, reversed_, maps):
    path = classifier(tmp_path / "m.onnx", [1], 0, classes, reversed_=reversed_, maps=maps)
    assert scores_of(path, -2, -1, 3) == [-2, -1, 3]
    assert scores_of(path, -2, -1) == [-2, -1]


def test_a_positive_class_that_comes_first_takes_its_own_column(tmp_path):
    assert scores_of(classifier(tmp_path / "m.onnx", [1], 0, [1, 0]), -2, 3) == [2, -3]


@pytest.mark.parametrize("maps", [False, True])
@pytest.mark.parametrize("classes", [["churn", "stay"], [1, 2]])
@pytest.mark.parametrize("values", [(-2, 3), (-2, -1)])
def test_classes_that_do_not_say_which_is_positive_are_refused(tmp_path, classes, maps, values):
    with pytest.raises(TrothError, match=r"onnx_model_unfit.*unknown"):
        scores_of(classifier(tmp_path / "m.onnx", [1], 0, classes, maps=maps), *values)


def test_a_file_that_does_not_fit_is_refused(tmp_path):
    path = logistic(tmp_path / "m.onnx", [1, 2], 0)
    with pytest.raises(TrothError, match=r"onnx_model_unfit.*recency_days"):
        UserScorer(path).score(EVENTS, TASK)
    with pytest.raises(TrothError, match="artifact_digest_differs"):
        UserScorer(path, "sha256:" + "0" * 64)
    path.write_text("not a model")
    with pytest.raises(TrothError, match="onnx_model_unfit"):
        UserScorer(path)
