"""`make chaos`: every kind of fault, many times over, in a seeded order."""

import argparse
import itertools
import random
import shutil
import tempfile
import time
from pathlib import Path

from tests.chaos import deleting
from tests.chaos.faults import EVERY_FAULT
from tests.chaos.run import run
from troth_contracts.topology import SERVICES

parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
parser.add_argument("--faults", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--minutes", type=float, default="inf", help="Then strike no more, and audit.")
parser.add_argument("--deletions", type=int, default=100, help="At most so many of their cases.")
options = parser.parse_args()

rng = random.Random(options.seed)
faults = list(itertools.islice(itertools.cycle(EVERY_FAULT), options.faults))
rng.shuffle(faults)
folder = Path(tempfile.mkdtemp(prefix="troth-chaos-"))
print(f"If a check fails, the logs stay in {folder}")


def say(text):
    print(f"{time.strftime('%X', time.gmtime())} {text}\n", end="", flush=True)


replicas = dict.fromkeys(SERVICES, 2)
counts = {}
if faults:
    counts = run(folder, replicas, faults, rng, 0.05, say, writers=3, minutes=options.minutes)
cases = rng.sample(deleting.CASES, len(deleting.CASES))[: options.deletions]
deadline = time.monotonic() + 60 * options.minutes
counts["crashes and races of deleting"] = deleting.run(folder, cases, say, deadline)
shutil.rmtree(folder)
print("Every check held:", ", ".join(f"{count:,} {name}" for name, count in counts.items()))
