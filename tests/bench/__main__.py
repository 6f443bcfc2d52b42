"""Run every `bench_*.py` here, or those named, and fail if a target is missed.

A benchmark module has `run()`, which yields `Figure`s.
"""

import importlib
import sys
from pathlib import Path


def main(wanted):
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    if unknown := set(wanted) - set(known):
        sys.exit(f"No benchmark is called {', '.join(unknown)}. Choose from {', '.join(known)}.")
    missed = 0
    for name in wanted or known:
        print(f"\n{name}", flush=True)
        for figure in importlib.import_module(f"tests.bench.bench_{name}").run():
            print(f"  {figure}", flush=True)
            missed += not figure.met
    sys.exit(f"\n{missed} target(s) missed" if missed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
