"""A backup of the ledger: an export, its checkpoint and timestamps, and the verifier keys."""

import logging
import mmap
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from troth.auditing.trust import checkpoint_beside, timestamps_beside
from troth.auditing.verifying import verify
from troth.saving import replacing, save
from troth_contracts.errors import DataLoss
from troth_ledger.verify_export import SOURCE_STEP

if TYPE_CHECKING:
    from troth import Client

log = logging.getLogger(__name__)

EXPORT = "ledger.jsonl"
KEYS = "keys.txt"


def create_backup(client: "Client", folder: Path) -> int:
    """A scheduled backup must not replace a good one with a ledger that has lost entries."""
    folder.mkdir(parents=True, exist_ok=True)
    export, keys = folder / EXPORT, client.ledger_keys()
    earlier = [path for path in [checkpoint_beside(export)] if path.exists()]
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
        draft = Path(drafts) / EXPORT
        checkpoint = client.export_ledger(draft)
        result = verify(draft, key=keys, checkpoints=earlier)
        if result.steps[-1].name == SOURCE_STEP:
            # The entries may be whole, and a backup of them is then the remedy.
            log.warning("%s", result.steps[-1].detail)
            _cut_last_line(draft)
            result = verify(draft, key=keys, checkpoints=earlier)
        if not result.ok:
            raise DataLoss(
                "backup_unproved",
                f"{result.steps[-1].detail} So {folder} is left as it was. If this is another "
                "ledger, or has a new origin, back it up to another folder.",
            )
        # The export goes first: the older checkpoint is true of the newer export too.
        draft.replace(export)
        checkpoint_beside(draft).replace(checkpoint_beside(export))
        _add_lines(timestamps_beside(draft), timestamps_beside(export))
    save(folder / KEYS, "".join(f"{key}\n" for key in keys).encode())
    return checkpoint.size


def _cut_last_line(path: Path) -> None:
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            start = content.rfind(b"\n", 0, len(content) - 1) + 1
        file.truncate(start)


def _add_lines(new: Path, kept: Path) -> None:
    """A lost timestamp cannot be got again, so the backup keeps those that the server has lost."""
    if not new.exists():
        return
    seen = set()
    with replacing(kept) as merged:
        for path in filter(Path.exists, (kept, new)):
            with path.open("rb") as lines:
                for line in map(bytes.strip, lines):
                    if (digest := sha256(line).digest()) not in seen:
                        seen.add(digest)
                        merged.write(line + b"\n")
