"""What produced a run: what the caller says, over what the results say of themselves.

Results can state `agent_version`, `prompt_version`, `model`, `recordings_digest` and
`dataset_version` as a column, a JUnit property or an Inspect log's metadata.
"""

import hashlib
from pathlib import Path

from troth.gate.results import Results
from troth_contracts.errors import InvalidArgument
from troth_contracts.gate import Provenance
from troth_ledger.canonical import fingerprint


def provenance_of(results: Results, given: Provenance | None) -> Provenance:
    stated = {
        name: _as_one(values)
        for name, values in results.stated.items()
        if values and name in Provenance.model_fields
    }
    return Provenance.model_validate(stated | (given.document() if given else {}))


def _as_one(values: tuple[str, ...]) -> str:
    """A column that varies from row to row is data, which must not reach a comment or a ledger."""
    first, *others = values
    return (
        first if not others and len(first) <= 200 and first.isprintable() else fingerprint(values)
    )


def recordings_digest(path: Path) -> str:
    """The digest of the file at `path`, or of a folder's files and their names.

    >>> troth.gate.Provenance(recordings_digest=troth.gate.recordings_digest("cassettes"))
    """
    files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
    if not files:
        raise InvalidArgument("no_recordings", f"{path} holds no file. Check the path.")
    digests = {}
    for file in files:
        with file.open("rb") as content:
            name = file.relative_to(path).as_posix()
            digests[name] = hashlib.file_digest(content, "sha256").hexdigest()
    return fingerprint(digests)
