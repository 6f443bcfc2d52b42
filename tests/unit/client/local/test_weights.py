"""Weights through `compare` and local runs."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import troth
from tests.shared_data import shared
from tests.unit.judging.building import churn
from troth.cli.main import main
from troth.local.receipts import comparable, verify_receipt

TRUTH, GOOD, WEAK = churn(300)
WEIGHTS = np.random.default_rng(1).lognormal(sigma=0.5, size=300)


def evidence(order=slice(None), weights=WEIGHTS):
    weights = None if weights is None else weights[order]
    references = {"old": WEAK[order].round(1)}
    compared = troth.compare(
        TRUTH[order], GOOD[order].round(1), references, ["auc", "brier"], weights=weights
    )
    return compared.report.evidence


def test_row_order_and_the_weights_scale_change_no_bit():
    shuffled = np.random.default_rng(0).permutation(300)
    assert evidence() == evidence(shuffled) == evidence(weights=WEIGHTS * 1024)
    assert evidence(weights=np.full(300, 7.3)).comparisons == evidence(weights=None).comparisons
    assert evidence(weights=WEIGHTS * (shuffled > 9)).metrics == evidence(shuffled > 9).metrics


@pytest.mark.parametrize(
    ("cell", "reason", "said"),
    [
        ("-1", "bad_weight", "line 3: '-1' is negative"),
        ("", "bad_weight", "line 3 has no weight"),
        ("NaN", "bad_weight", "line 3 has no weight"),
        ("inf", "bad_weight", "line 3: 'inf' is infinite"),
        ("heavy", "not_a_number", "line 3"),
        ("0", "weights_all_zero", "Every weight in the column 'w'"),
    ],
)
def test_a_bad_weight_is_named(tmp_path, capsys, cell, reason, said):
    (file := tmp_path / "a.csv").write_text(f"y,new,old,w\n1,0.9,0.2,0\n0,0.1,0.4,{cell}\n")
    with pytest.raises(SystemExit) as ended:
        main(
            [
                "compare",
                str(file),
                *["--truth", "y", "--model", "new", "--against", "old", "--weight", "w"],
            ]
        )
    error = " ".join(capsys.readouterr().err.split())
    assert (ended.value.code, reason in error, said in error) == (3, True, True), error


def test_counting_entities_alike_needs_entities():
    with pytest.raises(troth.TrothError) as refused:
        troth.compare(TRUTH, GOOD, {"old": WEAK}, weighting="entity")
    assert refused.value.reason == "entity_required"


def test_churn_weighted_by_monthly_charges_equals_scikit_learn():
    rows = pl.read_csv(shared("telco_churn/Telco-Customer-Churn.csv"), infer_schema_length=None)
    truth, weights = (rows["Churn"] == "Yes").to_numpy(), rows["MonthlyCharges"].to_numpy()
    scores = 0.6 * np.exp(-rows["tenure"].to_numpy() / 30)
    twins = {
        "auc": (sk.roc_auc_score, scores),
        "average_precision": (sk.average_precision_score, scores),
        "log_loss": (sk.log_loss, scores),
        "f1": (sk.f1_score, scores >= 0.5),
        "mcc": (sk.matthews_corrcoef, scores >= 0.5),
    }
    old = {"old": 0.2 + 0.4 * rows["SeniorCitizen"]}
    for found in troth.compare(truth, scores, old, list(twins), weights=weights).criteria:
        twin, answers = twins[found.metric]
        assert found.model == pytest.approx(twin(truth, answers, sample_weight=weights), rel=1e-11)


def test_a_local_run_and_its_receipt_say_that_they_are_weighted(tmp_path):
    def run(weights, **columns):
        pl.DataFrame({"y": TRUTH, "new": GOOD, "secret": weights}).write_csv(tmp_path / "a.csv")
        outputs = {"receipt": str(tmp_path / "r.json"), "markdown": str(tmp_path / "r.md")}
        config = {"table": str(tmp_path / "a.csv"), "outputs": outputs}
        config |= {"columns": {"truth": "y", "model": "new", **columns}}
        config |= {"release": {"include_protocol": True}}
        troth.run(config, protocol="troth://generic/binary@1.0.0", record=False)
        return verify_receipt((tmp_path / "r.json").read_bytes()).receipt

    plain, receipt = run(WEIGHTS), run(WEIGHTS, weight="secret")
    kish = round(WEIGHTS.sum() ** 2 / (WEIGHTS**2).sum())
    assert (receipt.weighted_by, receipt.effective_units) == ("column", kish)
    auc = next(figure.value for figure in receipt.metrics if figure.metric == "auc")
    assert auc == pytest.approx(sk.roc_auc_score(TRUTH, GOOD, sample_weight=WEIGHTS))
    assert "secret" not in json.dumps(receipt.document())
    assert "weighted by the column" in (tmp_path / "r.md").read_text()
    assert not comparable(plain, receipt)

    one_positive = np.where(TRUTH == 1, 0.001, 1.0)
    one_positive[TRUTH.argmax()] = 1
    with pytest.raises(troth.TrothError) as refused:
        run(one_positive, weight="secret")
    assert refused.value.reason == "too_few_to_release"
