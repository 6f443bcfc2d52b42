"""False passes and power of every default interval. Each finished scenario is kept on disk."""

import hashlib
import json
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from functools import partial
from pathlib import Path

import troth_metrics
import troth_stats
from tests.calibration.power_targets import power_targets
from tests.calibration.scenarios import SCENARIOS
from tests.calibration.simulate import MOST_FALSE_PASSES, Cell, simulate
from tests.calibration.table import write_table
from troth_ledger.atomic_write import atomic_write

HERE = Path(__file__).parent


def kept_cells(folder, scenario):
    name = f"{scenario.section}: {scenario.name}: {scenario.metrics}"
    path = folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"
    if not path.exists():
        with atomic_write(path) as file:
            file.write(json.dumps([astuple(cell) for cell in simulate(scenario)]).encode())
    return [Cell(*figures) for figures in json.loads(path.read_text())]


def folder_for_this_code():
    packages = (Path(package.__file__).parent for package in (troth_stats, troth_metrics))
    sources = sorted(path for package in packages for path in package.rglob("*.py"))
    sources += [HERE / f"{name}.py" for name in ("worlds", "scenarios", "trials", "simulate")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return HERE.parents[1] / ".calibration_cache" / digest[:16]


def matching(words):
    return [s for s in SCENARIOS if any(w in f"{s.section}: {s.name}" for w in words or [""])]


def calibrate(scenarios, jobs, page=None, folder=None):
    """How many cells pass too often, and power targets are missed."""
    os.environ["TROTH_THREADS"] = "1"
    folder = folder or folder_for_this_code()
    folder.mkdir(parents=True, exist_ok=True)
    results, missed = [], 0
    with ProcessPoolExecutor(jobs) as pool:
        found = pool.map(partial(kept_cells, folder), scenarios)
        for scenario, cells in zip(scenarios, found, strict=True):
            results.append((scenario, cells))
            worst = max(cell.claimed_false_passes for cell in cells)
            print(f"{scenario.section}: {scenario.name}: up to {worst:.2%} false", flush=True)
            for cell in cells:
                if (rate := cell.claimed_false_passes) > MOST_FALSE_PASSES:
                    print(f"  MISSED {cell.metric}, {cell.question}: {rate:.2%}", flush=True)
                    missed += 1
    if scenarios == SCENARIOS:
        targets = list(power_targets(results))
        for target in targets:
            print(f"{'' if target.is_met else 'MISSED '}{target.name}: {target.found:.1%}")
        missed += sum(not target.is_met for target in targets)
        if page:
            write_table(page, results, targets)
    return missed
