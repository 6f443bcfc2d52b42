from types import SimpleNamespace

from troth_records import uploads
from troth_runtime.blobs import Blobs
from troth_tables.read.options import Reading


def test_a_large_file_is_read_once_for_its_scorers_and_only_under_the_same_options(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(uploads.memory, "allow", lambda _: None)
    blobs, content = Blobs(tmp_path.as_uri()), b"id,score\n" + b"a1,2\n" * 30_000
    file = SimpleNamespace(digest=blobs.put(content), name="scores.csv", size=len(content))

    def read(**options):
        return uploads.read_file(blobs, file, Reading(**options), again=True)

    first = read()
    assert read() is first
    assert read(decimal=",").options.decimal == ","
    assert read() is not first
