"""What a verifier brings: keys that it trusts, and checkpoints that it has kept."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from troth.installation import require_timestamps_extra
from troth_contracts.decoding import to_utf8
from troth_contracts.errors import InvalidArgument
from troth_ledger.keyring import parse_keys
from troth_ledger.notes import Verifier

if TYPE_CHECKING:
    from troth_ledger.timestamps import Trusted

Files: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Keys: TypeAlias = Files
"""Verifier keys, or files of them."""

_MAX_BYTES = 1 << 20


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(_MAX_BYTES)
    return to_utf8(content, str(path), None).decode()


def read_keys(given: Keys) -> list[Verifier]:
    keys = []
    for each in [given] if isinstance(given, str | os.PathLike) else given:
        literal = isinstance(each, str) and each.count("+") >= 2 and not os.path.exists(each)  # noqa: PTH110
        keys += parse_keys(str(each) if literal else _text_of(Path(each))).verifiers
    if not keys:
        raise InvalidArgument("bad_key", "No key was given. `troth audit key show` prints them.")
    return keys


def read_note(path: str | os.PathLike[str]) -> str:
    """Editors and shells change a file's line ends, and the signature is over plain newlines."""
    return _text_of(Path(path)).replace("\r\n", "\n").strip() + "\n"


def checkpoint_beside(export: Path) -> Path:
    return export.with_name(export.name + ".checkpoint")


def timestamps_beside(export: Path) -> Path:
    return export.with_name(export.name + ".timestamps")


def read_authorities(given: Files) -> "Trusted":
    """From files of root certificates."""
    require_timestamps_extra("Checking timestamps")
    from troth_ledger.rfc3161 import Authorities

    paths = [given] if isinstance(given, str | os.PathLike) else given
    return Authorities(b"\n".join(Path(path).read_bytes() for path in paths))
