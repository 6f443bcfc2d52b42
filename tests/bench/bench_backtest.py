"""Building a dataset from events, and a backtest of four scorers with intervals."""

import json
import subprocess
import sys

from tests.bench.figure import Figure


def measured(side, entities):
    """In a process of its own, so that its peak memory is the job's, its input included."""
    command = [sys.executable, "-m", "tests.bench.backtest_job", side, str(entities)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def run():
    small, peer = measured("troth", 100_000), measured("pandas", 100_000)
    # Each side has its own hash of the keys, and so its own test entities.
    assert small["targets"] == peer["targets"]
    assert all(abs(small["shares"][name] - share) < 0.01 for name, share in peer["shares"].items())
    yield Figure("1,000,000 events of 100,000 entities", small["seconds"], "s")
    yield Figure("the same in pandas and SciPy", peer["seconds"], "s")
    yield Figure("as fast as that", peer["seconds"] / small["seconds"], "times", at_least=30)
    monthly, daily = (measured(side, 100_000)["seconds"] for side in ("monthly", "daily"))
    yield Figure("with timely counting at 365 daily cutoffs", daily, "s")
    yield Figure("its time over 12 cutoffs'", daily / monthly, "times", at_most=3)
    large = measured("troth", 1_000_000)
    yield Figure("10,000,000 events of 1,000,000 entities", large["seconds"], "s")
    yield Figure(
        "its time over the tenth's", large["seconds"] / small["seconds"], "times", at_most=20
    )
    yield Figure("its peak memory", large["peak"] / 1e9, "GB", at_most=4)
