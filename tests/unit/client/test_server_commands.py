"""Commands that need a server, against a client that is a mock."""

from unittest.mock import MagicMock

import pytest

import troth
from tests.unit.client.test_main import exit_code
from troth.cli.commands import study

WITHDRAWAL_AND_CODE = [(None, 0), ("The margin was too low.", 4)]


@pytest.fixture
def client(monkeypatch):
    opening = MagicMock()
    monkeypatch.setattr(troth, "Client", opening)
    return opening.return_value.__enter__.return_value


def test_marks_are_taken_from_a_url_as_it_was_written(client):
    client.add_marks.return_value = []
    assert exit_code("marks", "add", "s3://lake/marks.csv", "--model=new", "--json") == 0
    assert client.add_marks.call_args.args[0] == ["s3://lake/marks.csv"]


@pytest.mark.parametrize(("withdrawal", "code"), WITHDRAWAL_AND_CODE)
def test_several_passes_count_only_while_their_protocol_stands(client, withdrawal, code):
    passed = MagicMock()
    passed.model_dump.return_value = passed.report.document.return_value = {}
    passed.report.verdict.configure_mock(overall="pass", confirmatory=True)
    client.evaluate_all.return_value = [passed, passed]
    client.protocol.return_value.withdrawal = withdrawal
    assert exit_code("evaluate", "forest", "gbdt", "--json") == code


@pytest.mark.parametrize(("withdrawal", "code"), WITHDRAWAL_AND_CODE)
def test_a_studys_pass_counts_only_while_its_protocol_stands(client, monkeypatch, withdrawal, code):
    monkeypatch.setattr(study, "study_text", str)
    client.study.return_value.configure_mock(overall="pass", confirmatory=True)
    client.study.return_value.model_dump.return_value = {}
    client.protocol.return_value.withdrawal = withdrawal
    assert exit_code("study", "show", "--wait", "--json") == code
