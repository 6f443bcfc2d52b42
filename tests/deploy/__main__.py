"""Check deploy/ with the real tools, which are installed from conda-forge on first use.

The files here are named `check_*.py`, so that a plain test run passes them by.
"""

import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    sys.exit(pytest.main([str(Path(__file__).parent), "-opython_files=check_*.py", *sys.argv[1:]]))
