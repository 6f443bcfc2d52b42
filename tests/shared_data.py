"""Public data sets and published values, which live beside the checkout."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared(relative):
    path = ROOT / relative
    if not path.exists():
        pytest.skip(f"the public data file {relative} is not beside this checkout")
    return path
