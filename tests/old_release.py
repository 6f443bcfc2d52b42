"""Release 0.1.0, installed from the history, for whatever compares today's Troth with it."""

import os
import subprocess
import sys
from pathlib import Path

from troth_stack.programs import cache_folder

RELEASE = "fe51c58"


def install(folder):
    """Leaves its environment in `folder`/.venv."""
    tree = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
    subprocess.run(["tar", "x"], input=tree, cwd=folder, check=True)
    pip = ["pip", "install", "--compile-bytecode", "--python", ".venv/bin/python"]
    for words in (
        ["venv", "--clear", "--python", sys.executable, ".venv"],
        [*pip, "-r", "requirements.lock"],
        [*pip, "--no-deps", "."],
    ):
        subprocess.run([Path(sys.executable).with_name("uv"), *words], cwd=folder, check=True)


def old_python():
    """From the checkout that OLD_RELEASE names, or else from one that is kept in the cache."""
    folder = Path(os.environ.get("OLD_RELEASE") or cache_folder() / f"release-{RELEASE}")
    if "OLD_RELEASE" not in os.environ and not (folder / ".venv/bin/troth").exists():
        folder.mkdir(parents=True, exist_ok=True)
        install(folder)
    return str(folder / ".venv/bin/python")
