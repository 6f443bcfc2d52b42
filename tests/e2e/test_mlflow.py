import pytest

from tests.e2e.study import Study, customers, refused, unique
from troth.mlflow import log_verdict
from troth_ledger.canonical import fingerprint_bytes

pytestmark = pytest.mark.filterwarnings("ignore")  # MLflow's own.


def test_mlflow_shows_the_verdict_and_its_receipt_verifies(client, cli, tmp_path):
    mlflow = pytest.importorskip("mlflow", reason="MLflow is not installed")
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    study = Study(client, name=unique("../über: a/b"), metrics=["auc", "lift@10pct"]).declare()
    verdict = study.judge(customers())
    with refused("run_required"):
        log_verdict(client, study.model)

    with mlflow.start_run():
        run_id = log_verdict(client, study.model)

    logged = mlflow.get_run(run_id).data
    assert (logged.tags["troth.overall"], logged.tags["troth.confirmatory"]) == (
        verdict.overall,
        "true",
    )
    lower = [value for key, value in sorted(logged.metrics.items()) if key.endswith("/ci_lower")]
    assert lower == [criterion.ci[0] for criterion in verdict.criteria]

    mlflow.artifacts.download_artifacts(run_id=run_id, dst_path=str(tmp_path / "fetched"))
    folder = tmp_path / "fetched/troth" / logged.tags["troth.report_id"]
    report = (folder / "report.json").read_bytes()
    assert fingerprint_bytes(report) == logged.tags["troth.report_fingerprint"]
    cli("verify", folder / "receipt.json", "--key", client.ledger_keys()[0])
