import subprocess
import sys
from pathlib import Path

import psutil

from tests.stack import eventually, is_alive, plain_environment


def test_the_demo_ends_on_a_verdict_and_leaves_nothing_behind():
    command = [sys.executable, "-m", "troth", "demo"]
    with subprocess.Popen(
        command, env=plain_environment(), stdout=subprocess.PIPE, text=True, encoding="utf-8"
    ) as demo:
        first_step = demo.stdout.readline()
        family = psutil.Process(demo.pid).children(recursive=True)
        (up,) = [member.cmdline() for member in family if member.ppid() == demo.pid]
        rest = demo.stdout.read()

    assert demo.returncode == 0
    assert first_step.startswith("1. Declared")
    assert 0 < rest.index("days ahead") < rest.index("Pass (confirmatory)")
    assert len(family) >= 3
    eventually(lambda: not any(map(is_alive, family)), seconds=5)
    assert not Path(up[up.index("--data") + 1]).exists()
