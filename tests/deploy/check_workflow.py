from tests.deploy.tools import ROOT, run


def test_the_gates_workflow_passes_actionlint():
    assert run("actionlint", ROOT / ".github/workflows/gate.yml") == ""
