"""One run: the five services as processes, clients writing, faults, and then the audit."""

import math
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.chaos import aftermath
from tests.chaos.faults import CUTS, abandon_connections, fail_over, lane
from tests.chaos.installation import installation
from tests.chaos.traffic import listening, writing
from tests.stack import eventually
from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.topology import ACK_WAIT_SECONDS


def strike(fleet, faults, acknowledged, rng, long_share, say, deadline):
    """The faults of NATS, of PostgreSQL and of the services go on side by side, and overlap.

    Returns those that struck, which is all of them unless `deadline` came first.
    """
    lanes, struck, failed = defaultdict(list), [], threading.Event()
    for fault, target in faults:
        lanes[lane(target)].append((fault, target))

    def in_turn(faults, rng):
        try:
            for fault, target in faults:
                if failed.is_set() or time.monotonic() > deadline:
                    return
                struck.append((fault, target))
                long = rng.random() < long_share
                seconds = ACK_WAIT_SECONDS + 1 if long else rng.uniform(0.05, 0.6)
                say(f"{len(struck)}: {fault.__name__} {target} for {seconds:.1f} s")
                with fault(fleet, rng, target):
                    time.sleep(seconds)
                # So that the next fault strikes a system at work, and not one that is still down.
                written = len(acknowledged)
                eventually(lambda written=written: len(acknowledged) > written, 120)
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(len(lanes)) as pool:
        seeded = [random.Random(rng.random()) for _ in lanes]
        try:
            list(pool.map(in_turn, lanes.values(), seeded))
        finally:
            failed.set()
    return struck


def run(
    folder, replicas, faults, rng, long_share=0.0, say=lambda _: None, writers=2, minutes=math.inf
):
    """`long_share` of the faults last until a stalled worker's job has gone to another."""
    deadline = time.monotonic() + 60 * minutes
    with installation(folder, replicas) as fleet, listening(fleet) as heard:
        projects = (DEFAULT_PROJECT, fleet.add_project("second"))
        with writing(fleet, writers, projects, cancelling=True, live_studies=True) as acknowledged:
            eventually(lambda: heard, 120)
            faults = strike(fleet, faults, acknowledged, rng, long_share, say, deadline)
        fleet.wait_ready()
        entries = aftermath.settled_ledger(fleet, folder, projects)
        aftermath.ask_again_for_failed_evaluations(fleet, entries)
        entries = aftermath.settled_ledger(fleet, folder, projects)
        aftermath.every_acknowledged_write_is_there_once(entries, acknowledged)
        aftermath.every_job_has_one_result(entries)
        aftermath.every_evaluation_has_one_verdict(entries)
        aftermath.each_look_is_taken_once_and_each_study_has_one_verdict(entries)
        aftermath.exactly_the_acknowledged_cancellations_are_there(entries, acknowledged)
        aftermath.the_subscriber_missed_nothing(entries, heard)
        aftermath.rebuilt_projections_equal_the_live_ones(fleet, entries)
    kinds = Counter(map(aftermath.kind, entries))
    return {
        "faults": len(faults),
        "acknowledged writes": len(acknowledged),
        "entries": len(entries),
        "failovers": faults.count((fail_over, "postgres")),
        "network cuts": sum(fault in (*CUTS, abandon_connections) for fault, _ in faults),
        "crashes of NATS": len(fleet.nats_crashes),
        "launches of evaluations": kinds["evaluation.requested"],
        "attempts": kinds["evaluation.started"],
        "verdicts": kinds["verdict.issued"],
        "studies": kinds["study.started"],
        "looks of studies": kinds["look.taken"],
        "backtests": kinds["backtest.completed"],
        **Counter(e.data["reason"] for e in entries if aftermath.kind(e).endswith(".failed")),
    }
