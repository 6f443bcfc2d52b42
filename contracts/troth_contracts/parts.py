"""A table or report that is saved in parts: a folder of files, or a glob.

Parts are uploaded as one zip archive, whose members the reader takes as it takes a folder's files.
"""

import glob
import os
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import IO, TypeGuard

from troth_contracts.errors import InvalidArgument, TooLarge

_TRANSACTION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def is_part(name: PurePath) -> bool:
    """Whether a path inside a folder holds data, unlike _SUCCESS, .crc files and _temporary/."""
    return not any(
        step.startswith(".") or (step.startswith("_") and "=" not in step) for step in name.parts
    )


def refuse_versioned(source: str, names: Sequence[PurePath]) -> None:
    """A versioned table's folder keeps deleted and replaced rows among its files."""
    for step in {step for name in names for step in name.parts} & _TRANSACTION_LOGS.keys():
        raise InvalidArgument(
            "unsupported_format",
            f"{source} is a {_TRANSACTION_LOGS[step]} table, whose files also hold its earlier "
            "versions. Export the current version as Parquet.",
        )


def expand(source: str | os.PathLike[str]) -> dict[str, Path]:
    """The files that a path stands for, in order, by their names below the folder or glob.

    A folder is searched to any depth, and `**` in a glob spans folders. A path that exists is
    never a glob. Any other path stands for itself, so that opening it says what is wrong.
    """
    path = Path(source).expanduser()
    if not is_in_parts(path):
        return {path.name: path}
    root, matches = path, [path]
    if not path.is_dir():
        root = next(it for it in path.parents if not glob.has_magic(str(it)) or it.is_dir())
        matches = list(root.glob(str(path.relative_to(root))))
    names = sorted({file.relative_to(root) for match in matches for file in _files(match)})
    refuse_versioned(str(source), names)
    parts = {name.as_posix(): root / name for name in names if is_part(name)}
    if not parts:
        raise InvalidArgument("file_not_readable", f"{source} has no files. Check the path.")
    return parts


def expand_all(sources: Sequence[str | os.PathLike[str]]) -> dict[str, Path]:
    """As `expand`, for several paths. Each file is named below the folder that holds them all."""
    files = sorted({Path(os.path.abspath(file)) for it in sources for file in expand(it).values()})  # noqa: PTH100
    folder = os.path.commonpath([file.parent for file in files])
    return {file.relative_to(folder).as_posix(): file for file in files}


def are_paths(source: object) -> TypeGuard[Sequence[str | os.PathLike[str]]]:
    """Whether a table is given as a list of paths, and not of records."""
    listed = source if isinstance(source, list | tuple) else ()
    return bool(listed) and all(isinstance(item, str | os.PathLike) for item in listed)


def _files(path: Path) -> list[Path]:
    def refuse(error: OSError) -> None:  # Skipping a folder would lose its rows unseen.
        raise InvalidArgument(
            "file_not_readable", f"{error.filename} cannot be read: {error.strerror}."
        )

    if not path.is_dir():
        return [path]
    folders = os.walk(path, onerror=refuse, followlinks=True)
    return [Path(folder, file) for folder, _, files in folders for file in files]


def is_in_parts(source: str | os.PathLike[str]) -> bool:
    """Whether a path is a folder or a glob, and not one file."""
    path = Path(source).expanduser()
    return path.is_dir() or (not os.path.lexists(path) and glob.has_magic(str(path)))


def pack(parts: dict[str, Path], target: Path | IO[bytes]) -> None:
    """Write `expand`'s parts as one archive. The same parts always give the same bytes."""
    with zipfile.ZipFile(target, "w") as archive:
        for name, path in parts.items():
            member = member_for(name)
            with path.open("rb") as part, archive.open(member, "w", force_zip64=True) as packed:
                shutil.copyfileobj(part, packed)


def member_for(name: str) -> zipfile.ZipInfo:
    """With no date, and the same on every system."""
    member = zipfile.ZipInfo(name)
    member.create_system = 3
    return member


def too_many_parts(name: str, most: int) -> TooLarge:
    return TooLarge(
        "too_many_parts",
        f"{name} has more than {most:,} files. Merge some, or raise TROTH_MAX_PARTS.",
    )
