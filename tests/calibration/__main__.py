"""Simulate false passes and power, and fail if a cell passes too often. Lost power is listed.

A word such as `gate`, `backtests` or `judges` runs that simulation alone. Each other finished
scenario is kept, so an interrupted run carries on where it stopped.
"""

import argparse
import hashlib
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from functools import partial
from pathlib import Path

import troth_stats
from tests.calibration import backtests, gate, judges, leaderboards, overlap
from tests.calibration.scenarios import SCENARIOS
from tests.calibration.simulate import MOST_FALSE_PASSES, Cell, simulate
from tests.calibration.table import write_table
from troth_ledger.atomic_write import atomic_write
from troth_stats.threads import thread_count

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NEAR = 0.002


def kept_cells(folder, trials, scenario):
    path = folder / f"{hashlib.sha256(repr((scenario, trials)).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        with atomic_write(path) as file:
            file.write(json.dumps([astuple(cell) for cell in simulate(scenario, trials)]).encode())
    return [Cell(*figures) for figures in json.loads(path.read_text())]


def settled_cells(folder, trials, scenario):
    """Near the bound, chance would decide. So those scenarios go on, from the same first trials."""
    cells = kept_cells(folder, trials, scenario)
    near = any(cell.false_passes > MOST_FALSE_PASSES - NEAR for cell in cells)
    return kept_cells(folder, 4 * trials, scenario) if near and scenario.promised else cells


def folder_for_this_code():
    sources = sorted(Path(troth_stats.__file__).parent.rglob("*.py"))
    code = b"".join(p.read_bytes() for p in (*sources, HERE / "worlds.py", HERE / "simulate.py"))
    folder = ROOT / ".calibration_cache" / hashlib.sha256(code).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _other_simulations(trials, jobs, write):
    """By name. Each prints its table, and says whether it missed a bound."""

    def page(name):
        return ROOT / "docs" / name if write else None

    return {
        "gate": partial(gate.calibrate, max(2, trials // 8), jobs, page("gate.md")),
        "backtests": partial(backtests.calibrate, trials // 2, jobs, page("backtests.md")),
        "overlap": partial(overlap.calibrate, trials, jobs),
        "leaderboards": partial(leaderboards.calibrate, trials, jobs, page("language-models.md")),
        "judges": partial(judges.calibrate, 4 * trials, jobs, page("judges.md")),
    }


def main():
    parser = argparse.ArgumentParser("make calibrate ARGS=...", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only scenarios that mention one of these")
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--jobs", type=int, default=thread_count())
    parser.add_argument("--write", action="store_true", help="rewrite the docs' tables")
    options = parser.parse_args()
    others = _other_simulations(options.trials, options.jobs, options.write)
    if len(options.words) == 1 and options.words[0] in others:
        sys.exit(f"{options.words[0]}: a bound is missed" if others[options.words[0]]() else 0)
    chosen = [
        scenario
        for scenario in SCENARIOS
        if any(word in f"{scenario.section}: {scenario.name}" for word in options.words or [""])
    ]
    if not chosen or (options.write and options.words):
        parser.error("choose words that some scenario mentions, and none with --write")
    os.environ["TROTH_THREADS"] = "1"
    run = partial(settled_cells, folder_for_this_code(), options.trials)
    results, invalid = [], 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for scenario, cells in zip(chosen, pool.map(run, chosen), strict=True):
            results.append((scenario, cells))
            worst = max(cell.false_passes for cell in cells)
            plain = max(cell.plain_false_passes for cell in cells)
            lost = max(cell.plain_power - cell.power for cell in cells)
            print(
                f"{scenario.section}: {scenario.name}: false passes up to {worst:.1%} "
                f"(plain {plain:.1%}), power lower by up to {100 * lost:.0f} points",
                flush=True,
            )
            for cell in cells:
                for fault in cell.faults(scenario):
                    print(f"  MISSED {cell.metric}, {cell.margin} margin: {fault}", flush=True)
                invalid += scenario.promised and cell.false_passes > MOST_FALSE_PASSES
    if options.write:
        write_table(ROOT / "docs" / "calibration.md", results, options.trials)
    if missed := [name for name, run in others.items() if not options.words and run()]:
        sys.exit(f"{', '.join(missed)}: a bound is missed")
    sys.exit(f"{invalid} cell(s) pass too often" if invalid else 0)


if __name__ == "__main__":
    main()
