"""Simulate false passes and power, and fail if a cell passes too often. Lost power is listed.

A word such as `intervals`, `gate` or `judges` runs that simulation alone. Any other word runs the
intervals' scenarios that mention it. Those are kept as they finish, so a run can be resumed.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from tests.calibration import backtests, gate, intervals, judges, leaderboards, overlap, studies
from tests.calibration.scenarios import SCENARIOS
from troth_stats.threads import thread_count

ROOT = Path(__file__).parents[2]


def _simulations(trials, jobs, write):
    """By name. Each prints its table, and says whether it missed a bound."""

    def page(name):
        return ROOT / "docs" / "generated" / f"calibration-{name}.md" if write else None

    return {
        "intervals": partial(intervals.calibrate, SCENARIOS, jobs, page("intervals")),
        "gate": partial(gate.calibrate, max(2, trials // 8), jobs, page("gate")),
        "backtests": partial(backtests.calibrate, trials // 2, jobs, page("backtests")),
        "overlap": partial(overlap.calibrate, trials, jobs, page("overlap")),
        "leaderboards": partial(leaderboards.calibrate, trials, jobs, page("leaderboards")),
        "studies": partial(studies.calibrate, trials, jobs, page("studies")),
        "judges": partial(judges.calibrate, 4 * trials, jobs, page("judges")),
    }


def main():
    parser = argparse.ArgumentParser("make calibrate ARGS=...", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only scenarios that mention one of these")
    parser.add_argument("--trials", type=int, default=4000, help="for all but `intervals`")
    parser.add_argument("--jobs", type=int, default=thread_count())
    parser.add_argument("--write", action="store_true", help="rewrite the docs' tables")
    options = parser.parse_args()
    simulations = _simulations(options.trials, options.jobs, options.write)
    if not set(options.words) <= set(simulations):
        if options.write or not (chosen := intervals.matching(options.words)):
            parser.error("choose words that some scenario mentions, and none with --write")
        sys.exit("a cell passes too often" if intervals.calibrate(chosen, options.jobs) else 0)
    if missed := [name for name in options.words or simulations if simulations[name]()]:
        sys.exit(f"{', '.join(missed)}: a bound is missed")


if __name__ == "__main__":
    main()
