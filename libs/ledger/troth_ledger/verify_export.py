"""Verifying a whole export with no server."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO

from troth_ledger.checkpoints import open_checkpoint
from troth_ledger.exports import CheckedChain, check_chain, require_checkpoint
from troth_ledger.notes import Unproved, Verifier
from troth_ledger.timestamps import Dated, in_words
from troth_ledger.verification import ExistedBy, Verification

SOURCE_STEP = "rows and indexes"


def verify_export(
    export: BinaryIO,
    keys: Sequence[Verifier],
    notes: Sequence[str],
    timestamps: Iterable[Dated] | None = None,
) -> Verification:
    """
    1. Each checkpoint carries the signature of a trusted key.
    2. Positions run from 1 with no gap, times rise, and each entry holds its predecessor's hash.
    3. The entries, hashed again, give the root of each checkpoint, and the last covers them all.
    4. With `timestamps`, which are checked as they are read: each is of these entries.
    """
    result = Verification("export")
    checkpoints = []
    with suppress(Unproved):
        if notes:
            with result.step("checkpoint signatures") as step:
                checkpoints = sorted(
                    (open_checkpoint(n, keys) for n in notes), key=lambda c: c.size
                )
                signed = ", ".join(f"{c.origin} at {c.size:,} entries" for c in checkpoints)
                step.detail = f"A trusted key signed {signed}."

        dated = []
        if timestamps is not None:
            with result.step("timestamp signatures") as step:
                if not (dated := sorted(timestamps, key=lambda each: each.checkpoint.size)):
                    raise Unproved(
                        "No timestamps are beside the export. `troth audit export` saves them as "
                        "FILE.timestamps, if the ledger has an authority (TROTH_TIMESTAMP_URL)."
                    )
                step.detail = f"A trusted authority signed all {len(dated):,}."

        with result.step("hash chain") as step:
            stamped = [each.checkpoint for each in dated]
            chain = check_chain(export, {each.size for each in (*checkpoints, *stamped)})
            if not chain.size and not checkpoints:
                raise Unproved("The file holds no entries, and no checkpoint says that it should.")
            step.detail = f"{chain.size:,} entries follow one another with no gap or change."

        if damage := chain.damage:
            with result.step(SOURCE_STEP):
                raise Unproved(
                    f"The database that this came from is damaged. {damage.detail} Its lists may "
                    "be wrong: back it up, and restore that into an empty database.",
                    damage.position,
                )

        if dated:
            with result.step("timestamps") as step:
                result.existed_by = [_existed_by(chain, each) for each in dated]
                last = result.existed_by[-1]
                step.detail = f"The first {last.position:,} entries existed by {last.time}."

        if not checkpoints:
            result.unauthenticated(
                f"Chain intact, but NOT authenticated: {chain.size:,} entries.",
                "That this is the ledger's own history. With no checkpoint the key was not used, "
                "and anyone can rewrite a chain or cut its tail. Give --checkpoint the file that "
                "`troth audit export` saved beside the export.",
            )
            return result

        with result.step("Merkle roots") as step:
            for checkpoint in checkpoints:
                require_checkpoint(chain, checkpoint)
            covered = checkpoints[-1].size
            step.detail = f"The first {covered:,} entries are exactly those that were signed."

        if covered < chain.size:
            # Whoever rewrites a tail can put any genuine, older checkpoint beside it.
            result.unauthenticated(
                f"Chain intact, but NOT authenticated after entry {covered:,} of {chain.size:,}.",
                f"That entries {covered + 1:,} to {chain.size:,} are the ledger's own. They are "
                "chained, but no checkpoint given covers them. Add the export's own checkpoint, "
                f"or keep its first {covered:,} lines alone.",
            )
            return result

        until = f", up to {chain.last_time[:19]}Z" if covered else ""
        result.summary = (
            f"Verified: {covered:,} of {chain.size:,} entries are signed and intact{until}."
        )
        result.not_proved += [
            "That the key's holder did not rewrite history before signing. Only a checkpoint that "
            "you kept from an earlier time shows that, for the entries which it covers.",
            "That the ledger ends here. An export that is cut back to an older checkpoint verifies "
            "too, unless you give a later one, such as that of `troth audit watch`.",
        ]
    return result


def _existed_by(chain: CheckedChain, dated: Dated) -> ExistedBy:
    require_checkpoint(chain, dated.checkpoint)
    if size := dated.checkpoint.size:
        try:
            dated.require_after(size, datetime.fromisoformat(chain.times[size]))
        except (ValueError, TypeError) as error:
            raise Unproved(f"Entry {size} has no time.", size) from error
    return ExistedBy(size, in_words(dated.time))
