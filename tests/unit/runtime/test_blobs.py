import os
import pickle

import pytest

from troth_contracts.errors import DataLoss, TrothError, Unavailable
from troth_runtime.blobs import Blobs, blob_key


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a folder é"


def test_a_blob_comes_back_in_another_process(folder):
    digest = Blobs(folder.as_uri()).put(b"rows")
    blobs = pickle.loads(pickle.dumps(Blobs(folder.as_uri())))
    blobs.check(digest)
    assert blobs.get(digest) == b"rows"
    assert Blobs((folder / "other").as_uri()).put_file(folder / blob_key(digest)) == digest


def test_a_damaged_blob_is_an_error_until_it_is_put_again(folder):
    blobs = Blobs(folder.as_uri())
    digest = blobs.put(b"rows")
    (folder / blob_key(digest)).write_bytes(b"rowz")
    with pytest.raises(DataLoss, match="blob_altered"):
        blobs.get(digest)
    with pytest.raises(DataLoss, match="blob_altered"):
        blobs.check(digest)
    assert blobs.get(blobs.put(b"rows")) == b"rows"
    (folder / blob_key(digest)).unlink()
    with pytest.raises(DataLoss, match="blob_missing"):
        blobs.get(digest)


def test_a_blob_is_on_the_disk_before_it_has_its_name(folder, monkeypatch):
    """Or two writers of one blob, and a power cut, could empty one that was acknowledged."""
    named = []
    monkeypatch.setattr(os, "fsync", lambda _: named.append(any(folder.glob("v1/sha256/[!.]*"))))
    Blobs(folder.as_uri()).put(b"rows")
    assert named == [False, True, True, True]


def test_a_failed_write_can_be_retried(folder):
    blobs = Blobs(folder.as_uri())
    (folder / "v1").write_text("in the way")
    with pytest.raises(Unavailable):
        blobs.put(b"rows")


@pytest.mark.parametrize(
    ("fate", "reason"),
    [("erased", "blob_erased"), ("expired", "blob_expired"), ("replaced", "blob_replaced")],
)
def test_a_deleted_blob_is_no_loss_and_a_late_delete_spares_the_same_bytes(folder, fate, reason):
    blobs = Blobs(folder.as_uri())
    (copy,) = blobs.copies(digest := blobs.put(b"rows"))
    blobs.condemn(copy, fate)
    assert blobs.get(digest) == b"rows"
    blobs.delete(copy)
    with pytest.raises(TrothError, match=reason):
        blobs.get(digest)
    with pytest.raises(Unavailable, match="blob_deleted"):
        blobs.hold(digest)
    blobs.put(b"rows")
    blobs.delete(copy)
    assert blobs.get(digest) == b"rows"
    assert [it.generation for it in blobs.listing()] == [1]


def test_a_condemned_blob_that_an_entry_will_name_gets_another_copy(folder):
    blobs = Blobs(folder.as_uri())
    (copy,) = blobs.copies(digest := blobs.put(b"rows"))
    blobs.condemn(copy, "expired")
    blobs.hold(digest)
    blobs.delete(copy)
    assert blobs.on_disk(digest, folder).read_bytes() == b"rows"
