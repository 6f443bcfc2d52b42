"""One run: the five services as processes, clients writing, faults, and then the audit."""

import time
from collections import Counter
from pathlib import Path

from tests.chaos import aftermath
from tests.chaos.traffic import listening, writing
from tests.stack import eventually, running_fleet
from troth_contracts.topology import ACK_WAIT_SECONDS

CLOCK = {"PYTHONPATH": str(Path(__file__).parent / "clock")}


def run(folder, replicas, faults, rng, long_share=0.0, say=lambda _: None):
    """`long_share` of the faults last until a stalled worker's job has gone to another."""
    with running_fleet(folder, replicas, CLOCK) as fleet, listening(fleet) as heard:
        with writing(fleet, writers=2) as acknowledged:
            eventually(lambda: heard, 120)
            for number, (fault, target) in enumerate(faults, 1):
                long = rng.random() < long_share
                seconds = ACK_WAIT_SECONDS + 1 if long else rng.uniform(0.05, 0.6)
                say(f"{number}: {fault.__name__} {target} for {seconds:.1f} s")
                with fault(fleet, rng, target):
                    time.sleep(seconds)
                # So that the next fault strikes a system at work, and not one that is still down.
                written = len(acknowledged)
                eventually(lambda written=written: len(acknowledged) > written, 120)
        fleet.wait_ready()
        entries = aftermath.settled_ledger(fleet, folder)
        aftermath.every_acknowledged_write_is_there_once(entries, acknowledged)
        aftermath.every_job_has_one_result(entries)
        aftermath.the_subscriber_missed_nothing(entries, heard)
        aftermath.rebuilt_projections_equal_the_live_ones(fleet, entries)
    kinds = Counter(map(aftermath.kind, entries))
    return {
        "faults": len(faults),
        "acknowledged writes": len(acknowledged),
        "entries": len(entries),
        "evaluations": kinds["evaluation.requested"],
        "attempts": kinds["evaluation.started"],
        "verdicts": kinds["verdict.issued"],
        "backtests": kinds["backtest.completed"],
        "failed jobs": kinds["evaluation.failed"] + kinds["backtest.failed"],
    }
