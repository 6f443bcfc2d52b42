"""What may be copied from object storage, and what a copy holds."""

import io

import pytest

from tests.object_store import object_store
from troth_contracts import parts
from troth_contracts.errors import TrothError
from troth_contracts.locations import Location
from troth_runtime.blobs import Blobs
from troth_runtime.sources import check_allowed, common_folder, files_at, pack

ALLOWED = [Location.of("s3://lake/events/"), Location.of("s3://troth"), Location.of("az://troth")]
BLOB = "v1/sha256/" + "a" * 64


@pytest.fixture
def store(monkeypatch):
    with object_store() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("s3://lake/events-private/a.csv", "source_not_allowed"),
        ("s3://lake/Events/a.csv", "source_not_allowed"),
        ("s3://lake-2/events/a.csv", "source_not_allowed"),
        ("gs://lake/events/a.csv", "source_not_allowed"),
        ("s3://lake/", "source_not_allowed"),
        ("s3://lake/events／../a.csv", "source_not_allowed"),
        ("s3://lake/events/../a.csv", "invalid_source"),
        ("s3://lake/events/%2e%2e/a.csv", "invalid_source"),
        ("s3://lake/events/..\\a.csv", "invalid_source"),
        ("s3://lake/events/.\t./a.csv", "invalid_source"),
        ("s3://lake/events//a.csv", "invalid_source"),
        ("s3://lake/events/a.csv?versionId=1", "invalid_source"),
        ("s3://lake/events/*.csv", "invalid_source"),
        ("s3://lake@127.0.0.1/events/a.csv", "invalid_source"),
        ("s3://lake:9/events/a.csv", "invalid_source"),
        ("http://127.0.0.1/events/a.csv", "invalid_source"),
        ("file:///events/a.csv", "invalid_source"),
        ("s3://troth/blobs/sessions/a", "source_in_blob_store"),
        ("s3://troth/blobs", "source_in_blob_store"),
        ("s3://troth", "source_in_blob_store"),
        (f"s3://lake/events/{BLOB}", "source_in_blob_store"),
        (f"s3://lake/events/{BLOB}.1", "source_in_blob_store"),
    ],
)
def test_a_source_is_refused_before_any_request(store, url, reason):
    with pytest.raises(TrothError, match=f"^{reason}"):
        check_allowed(Location.of(url), ALLOWED, Blobs("s3://troth/blobs/"))
    assert not store.requests


def test_the_blob_store_is_known_however_its_url_is_written(store):
    for url in ("s3://lake/events", "s3://lake/events/a b/é.csv", "s3://troth/blobs-2/a"):
        check_allowed(Location.of(url), ALLOWED, Blobs("s3://troth/blobs"))
    with pytest.raises(TrothError, match="source_in_blob_store"):
        check_allowed(Location.of("az://troth/blobs/a"), ALLOWED, Blobs("abfs://troth/blobs"))


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_a_folder_is_copied_as_the_archive_that_an_upload_sends(store, tmp_path, scheme):
    names = ["a-b.csv", "a/1.csv", "at=00%3A00/é +.csv", "_SUCCESS", "_temporary/1.csv"]
    for name in names:
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(f"x\n{name}\n")
        store.objects[f"lake/events/{name}"] = path.read_bytes()
    store.objects |= {"lake/events": b"", "lake/events-private/1.csv": b"x\n1\n"}
    source = Location.of(f"{scheme}://lake/events")
    files = files_at(source, 10)
    pack(files, common_folder([source], files), copied := io.BytesIO())
    parts.pack(parts.expand(tmp_path), uploaded := io.BytesIO())
    assert copied.getvalue() == uploaded.getvalue()


@pytest.mark.parametrize(
    ("key", "objects", "reason"),
    [
        ("events", ["events-2/a.csv", "events/_SUCCESS"], "source_not_found"),
        ("events", ["events/a.parquet", "events/_delta_log/0.json"], "unsupported_format"),
        ("events", ["events/a.csv", "events/../private.csv"], "invalid_source"),
        ("events", [f"events/{at}.csv" for at in range(4)], "too_many_parts"),
        ("events", [f"events/troth/{BLOB}"], "source_in_blob_store"),
        ("forbidden/a.csv", [], "source_forbidden"),
    ],
)
def test_a_folder_that_is_no_table_is_refused(store, key, objects, reason):
    store.objects |= {f"lake/{name}": b"x\n1\n" for name in objects}
    with pytest.raises(TrothError, match=f"^{reason}"):
        files_at(Location.of(f"s3://lake/{key}"), 3)


def test_a_file_that_changes_after_it_was_listed_is_not_copied(store):
    store.objects["lake/a.csv"] = b"x\n1\n"
    [file] = files_at(Location.of("s3://lake/a.csv"), 1)
    store.objects["lake/a.csv"] = b"x\n2\n"
    with pytest.raises(TrothError, match="source_changed"):
        file.copy_to(io.BytesIO())
