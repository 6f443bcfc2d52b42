import shutil

import pytest

import troth
from tests.e2e.study import Study, customers, refused
from tests.stack import eventually, running_stack
from troth.auditing.backups import EXPORT, create_backup


def test_a_lost_machine_comes_back_and_an_older_backup_forgets_no_look(tmp_path):
    lost, spare, rows = tmp_path / "lost", tmp_path / "spare", customers()
    with running_stack(lost) as stack, troth.Client(stack.url, stack.token) as client:
        study = Study(client).declare()
        study.add(rows)
        model = study.seal(rows)
        create_backup(client, tmp_path / "older")
        first = client.evaluate(model, study.protocol)
        assert first.confirmatory
        create_backup(client, tmp_path / "newer")
        checkpoint = client.checkpoint()
    for name in ("secrets", "blobs"):
        shutil.copytree(lost / name, spare / name)

    with running_stack(spare) as stack, troth.Client(stack.url, stack.token, patience=0) as client:
        assert client.restore_ledger(tmp_path / "older" / EXPORT).behind
        with refused("ledger_behind"):
            client.evaluate(model, study.protocol, seed=1, anyway=True)
        with pytest.raises(troth.Unavailable, match="ledger_behind"):
            create_backup(client, tmp_path / "newer")

        assert client.restore_ledger(tmp_path / "newer" / EXPORT).behind is None
        assert client.checkpoint() == checkpoint
        eventually(lambda: stack.http().get("/readyz").is_success)
        assert client.evaluation(first.report_id) == first
        again = client.evaluate(model, study.protocol, seed=1, anyway=True).report.verdict
        assert again.not_confirmatory_because == ("reused_holdout",)
        assert create_backup(client, tmp_path / "older") > first.position
