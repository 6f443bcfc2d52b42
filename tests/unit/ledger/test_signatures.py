import json
from base64 import b64encode

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey
from tlog_scales import signing, tlog

from tests.shared_data import shared
from troth_contracts.errors import InvalidArgument
from troth_ledger.checkpoints import Checkpoint, open_checkpoint, unverified_checkpoint
from troth_ledger.dsse import seal, unseal
from troth_ledger.keyring import create_keyring, read_keyring, write_keyring
from troth_ledger.notes import Signer, Unproved, Verifier, open_note

CHECKPOINT = Checkpoint("example.com/troth", 5, bytes(range(32)))
SIGNER, STRANGER = Signer.generate("example.com/troth"), Signer.generate("example.com/troth")


def test_the_published_notes():
    for case in json.loads(shared("c2sp_signed_note/signed_notes.json").read_bytes()):
        if case["verifier_key"]:
            key = Verifier.parse(case["verifier_key"])
            assert str(key) == case["verifier_key"]
            assert open_note(case["note"], [key]) == case["note"].split("\n\n")[0] + "\n"
            with pytest.raises(Unproved, match="does not match"):
                open_note("x" + case["note"], [key])
        if "origin" in case:
            found = unverified_checkpoint(case["note"])
            assert (found.origin, found.size) == (case["origin"], case["tree_size"])


def test_an_independent_library_accepts_a_checkpoint_with_two_signatures():
    theirs = tlog.Checkpoint.from_text(CHECKPOINT.signed([STRANGER, SIGNER]))
    theirs.verify(signing.Vkey.from_string(str(SIGNER.verifier)))
    assert (theirs.origin, theirs.size, theirs.root_hash) == tuple(vars(CHECKPOINT).values())


@pytest.mark.parametrize(
    "note",
    [
        CHECKPOINT.signed([STRANGER]),
        CHECKPOINT.signed([]),
        CHECKPOINT.signed([SIGNER]).replace("\n5\n", "\n6\n"),
        CHECKPOINT.signed([SIGNER]).replace("\n5\n", "\n05\n"),
        CHECKPOINT.signed([SIGNER]).removesuffix("\n"),
        CHECKPOINT.signed([SIGNER]) + "trailing text\n",
        CHECKPOINT.signed([SIGNER] * 101),
        "",
    ],
    ids=range(8),
)
def test_a_note_that_is_altered_or_by_a_stranger_is_rejected(note):
    with pytest.raises(Unproved):
        open_checkpoint(note, [SIGNER.verifier])


def test_an_independent_library_accepts_an_envelope():
    key = SIGNER.verifier
    theirs = Envelope.from_dict(seal("text/é", b"payload", [SIGNER]))
    assert theirs.verify(
        [SSlibKey(key.label, "ed25519", "ed25519", {"public": key.public.hex()})], 1
    )


def test_an_envelope_binds_its_payload_and_its_type():
    envelope = seal("text/plain", b"payload", [SIGNER])
    assert unseal(envelope, [STRANGER.verifier, SIGNER.verifier]) == ("text/plain", b"payload")
    changes = [{"payloadType": "x"}, {"payload": b64encode(b"other").decode()}, {"signatures": []}]
    for bad in (*(envelope | change for change in changes), envelope | {"payload": "!"}, None):
        with pytest.raises(Unproved):
            unseal(bad, [SIGNER.verifier])


def test_old_checkpoints_verify_after_a_rotation(tmp_path):
    path = tmp_path / "key"
    first = create_keyring(path, "example.com/troth")
    old = CHECKPOINT.signed(first.signers)
    write_keyring(path, first.with_new_key())
    assert open_checkpoint(CHECKPOINT.signed(read_keyring(path).signers), first.verifiers)
    write_keyring(path, read_keyring(path).with_old_keys_retired())

    last = create_keyring(path)
    assert first.signers[0].secret() not in path.read_text()
    assert path.stat().st_mode & 0o077 == 0
    assert open_checkpoint(old, last.verifiers) == CHECKPOINT
    with pytest.raises(Unproved):
        open_checkpoint(CHECKPOINT.signed(last.signers), first.verifiers)


def test_a_refusal_never_quotes_a_secret():
    secret = SIGNER.secret()
    for parse, text in ((Verifier.parse, secret), (Signer.parse, secret[:-1])):
        with pytest.raises(InvalidArgument) as raised:
            parse(text)
        assert secret[-20:-1] not in str(raised.value)
