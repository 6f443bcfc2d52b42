"""`troth.verify`: tell an export from a receipt, and check it with no server."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from troth.auditing import inputs
from troth.auditing.trust import (
    Files,
    Keys,
    checkpoint_beside,
    read_authorities,
    read_keys,
    read_note,
    timestamps_beside,
)
from troth.installation import INSTALL_WHOLE, is_whole
from troth_contracts.decoding import to_utf8
from troth_contracts.errors import InvalidArgument
from troth_ledger.notes import Unproved, Verifier
from troth_ledger.verification import Verification
from troth_ledger.verify_export import verify_export

if TYPE_CHECKING:
    from troth.local.receipts import ReceiptCheck
    from troth_contracts.audit import Receipt
    from troth_ledger.timestamps import Dated, Trusted

_BUFFER = 1 << 20
_MAX_RECEIPT_BYTES = 128 << 20
_EXPORT_MARK = b'"prevhash":"'
"""A receipt holds entries as strings, so there these quotation marks are escaped."""


@dataclass(kw_only=True)
class LocalVerification(Verification):
    """The check of a local run's receipt, which no ledger stands behind."""

    findings: "ReceiptCheck"


def verify(
    path: str | PathLike[str],
    *,
    key: Keys | None = None,
    checkpoints: Sequence[str | PathLike[str]] = (),
    export: str | PathLike[str] | None = None,
    timestamp_root: Files | None = None,
) -> Verification:
    """Check a ledger export, or the receipt of a verdict, a protocol or a local run, offline.

    `path` is the file to check. `key` is the verifier keys that you trust, or files of them. Only a
    local run's receipt can be checked without one. `checkpoints` are files that you kept, and an
    export is also held to the one saved beside it. With a verdict's receipt, `export` adds the
    check that no earlier look took place. A receipt with inputs is recomputed too, except by
    troth-client, which says so. `timestamp_root` is the root certificates of timestamp authorities
    that you trust, as PEM files. See the result's `ok`, `steps`, `existed_by` and `not_proved`.

    >>> assert troth.verify("receipt.json", key="troth.key").ok
    """
    path, keys = Path(path), [] if key is None else read_keys(key)
    notes = [read_note(each) for each in checkpoints]
    authorities = None if timestamp_root is None else read_authorities(timestamp_root)
    with ExitStack() as stack:
        file, recompute = stack.enter_context(_opened(path)), None
        if file.peek(2).startswith(b"PK"):
            bundle = stack.enter_context(zipfile.ZipFile(file))
            if inputs.RECEIPT not in bundle.namelist():
                raise _unknown(path)
            file = cast(io.BufferedReader, stack.enter_context(bundle.open(inputs.RECEIPT)))
            recompute = partial(inputs.recompute_from, bundle)
        content = _export_or_text(file, path)
        if isinstance(content, bytes) and _is_local(content):
            if notes or export or authorities:
                raise InvalidArgument(
                    "not_on_a_ledger",
                    f"{path} is a local run's receipt, so no checkpoint, export or timestamp bears "
                    "on it. Leave them out, or give a verdict's receipt (`troth receipt`).",
                )
            return _verify_local(content, keys)
        if not keys:
            raise InvalidArgument(
                "key_required", "Give the ledger's key. `troth audit key show` prints it."
            )
        if not isinstance(content, bytes):
            if export:
                raise InvalidArgument("not_a_receipt", f"{path} is an export: leave out --export.")
            notes += map(read_note, _beside(path, checkpoint_beside))
            dated = _timestamps_of(path, authorities) if authorities else None
            return verify_export(content, keys, list(dict.fromkeys(notes)), dated)

        from troth_ledger.verify_receipt import verify_receipt

        whole = export and _export_or_text(stack.enter_context(_opened(Path(export))), Path(export))
        if isinstance(whole, bytes):
            raise _unknown(Path(export or ""))
        receipt = _receipt(content, path)
        check = partial(
            verify_receipt, receipt, keys, notes, whole or None, authorities=authorities
        )
        return _not_recomputed(check()) if recompute and not is_whole() else check(recompute)


def _not_recomputed(result: Verification) -> Verification:
    """For a receipt with inputs, which troth-client cannot use."""
    from troth_ledger.verify_receipt import NOT_RECOMPUTED

    if NOT_RECOMPUTED in result.not_proved:
        result.not_proved[result.not_proved.index(NOT_RECOMPUTED)] = (
            "That the numbers follow from the data, or that the tables in this file are the sealed "
            f"ones. That takes the whole of troth: {INSTALL_WHOLE}."
        )
        result.summary += " The numbers were NOT recomputed: troth-client cannot."
    return result


def _timestamps_of(export: Path, authorities: "Trusted") -> Iterator["Dated"]:
    from troth_ledger.timestamps import dated, timestamps_in

    for path in _beside(export, timestamps_beside):
        with path.open("rb") as file:
            yield from (dated(each, authorities) for each in timestamps_in(file))


def _beside(export: Path, companion: Callable[[Path], Path]) -> list[Path]:
    """`gzip` renames an export, and leaves its checkpoint under the old name."""
    names = [export, export.with_suffix("")] if export.suffix == ".gz" else [export]
    return [path for path in map(companion, names) if path.exists()][:1]


def _is_local(content: bytes) -> bool:
    from troth_contracts.local_runs import RECEIPT_FORMAT

    return f'"{RECEIPT_FORMAT}"'.encode() in content[:4096]


def _verify_local(content: bytes, keys: Sequence[Verifier]) -> LocalVerification:
    from troth.local.receipts import verify_receipt

    found = verify_receipt(content, keys)
    result = LocalVerification("local_receipt", findings=found)
    with suppress(Unproved):
        with result.step("digest") as step:
            if not found.intact:
                raise Unproved(found.problem or "")
            step.detail = "Its content matches its digest."
        if keys:
            with result.step("signature") as step:
                if not found.trusted:
                    raise Unproved("Another key signed it." if found.signed else "It is unsigned.")
                step.detail = "A trusted key signed it."
        else:
            result.not_proved.append("Who made it. That takes a signed receipt, and its key.")
        result.summary = (
            "Verified: a local run's receipt." if keys else "Intact, by its own digest."
        )
        result.not_proved.append("That its terms were fixed before the data, or its figures true.")
    return result


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    with path.open("rb", _BUFFER) as opened:
        file = cast(io.BufferedReader, opened)
        try:
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = io.BufferedReader(gzip.GzipFile(fileobj=file), _BUFFER)
            yield file
        except (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidArgument(
                "damaged_file", f"{path} is cut short or damaged ({error}). Copy it again."
            ) from error


def _export_or_text(file: io.BufferedReader, path: Path) -> BinaryIO | bytes:
    start = file.peek(_BUFFER)
    if _EXPORT_MARK in start or not start.strip():
        return file
    content = file.read(_MAX_RECEIPT_BYTES + 1)
    if len(content) > _MAX_RECEIPT_BYTES:
        raise _unknown(path)
    text = to_utf8(content, str(path), None)
    return io.BytesIO(text) if _EXPORT_MARK in text else text


def _receipt(text: bytes, path: Path) -> "Receipt":
    from pydantic import ValidationError

    from troth_contracts.audit import Receipt
    from troth_contracts.refusals import invalid_fields

    if b'"checkpoint"' not in text:
        raise _unknown(path)
    try:
        return Receipt.model_validate_json(text)
    except ValidationError as error:
        raise invalid_fields(error, path) from None


def _unknown(path: Path) -> InvalidArgument:
    return InvalidArgument(
        "not_verifiable",
        f"{path} is neither a ledger export in UTF-8 (`troth audit export`) nor the receipt of "
        "a verdict (`troth receipt`) or of a local run.",
    )
