import json
from dataclasses import dataclass

import pytest

import troth
from troth.cli.main import main


@pytest.fixture(scope="session")
def client(stack):
    with troth.Client(stack.url, stack.token) as client:
        yield client


@pytest.fixture(scope="session")
def http(stack):
    return stack.http()


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(stack, capsys, monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name, value in stack.environment().items():
        monkeypatch.setenv(name, value)

    def run(*arguments, expect=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        ran = Ran(ended.value.code, *capsys.readouterr())
        assert ran.code == expect, ran
        assert "Traceback" not in ran.err, ran.err
        return ran

    return run
