"""Both clients against a scripted server on loopback."""

import asyncio
import io
import json
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import troth
from troth.client.connection import find_connection, find_nats_url
from troth_ledger.checkpoints import Checkpoint
from troth_ledger.notes import Signer, Unproved

STAMP = {"audit_id": "evt_1", "position": 1, "created_at": "2026-01-01T00:00:00Z", "actor": "a"}
FILE = {
    "file_id": "fil_" + "0" * 32,
    "name": "x",
    "digest": "sha256:" + "0" * 64,
    "size": 1,
} | STAMP
BUSY = (503, {"code": "unavailable", "reason": "ledger_busy", "detail": "Try again."})
DATASET = "dst_" + "0" * 32
HANG_UP, CUT_SHORT = "hang up", "cut short"


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, body))
        self.server.authorization = self.headers["Authorization"]
        script = self.server.script
        answer = script.pop(0) if len(script) > 1 else script[0]
        if answer == HANG_UP:
            return
        status, document = (200, "half") if answer == CUT_SHORT else answer
        content = (document if isinstance(document, str) else json.dumps(document)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content) * (2 if answer == CUT_SHORT else 1)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["blocking", "awaiting"])
def call(request, server):
    def blocking(name, *args, patience=10, **kwargs):
        with troth.Client(server.url, "token", patience=patience) as client:
            return getattr(client, name)(*args, **kwargs)

    async def awaiting(name, *args, patience=10, **kwargs):
        async with troth.AsyncClient(server.url, "token", patience=patience) as client:
            return await getattr(client, name)(*args, **kwargs)

    if request.param == "blocking":
        return blocking
    return lambda *args, **kwargs: asyncio.run(awaiting(*args, **kwargs))


def test_an_upload_is_repeated_whole_after_a_503_or_a_dropped_connection(server, call, tmp_path):
    server.script = [BUSY, HANG_UP, (200, FILE | {"from_a_later_release": 1})]
    content = os.urandom(3 * 2**20)
    (tmp_path / "a & b.csv").write_bytes(content)
    assert call("upload", tmp_path / "a & b.csv").file_id == FILE["file_id"]
    assert server.seen == [("/v1/files?name=a+%26+b.csv", content)] * 3


def test_a_pipe_is_repeated_whole_too(server, call):
    server.script = [BUSY, (200, FILE)]
    reading, writing = os.pipe()
    os.write(writing, b"a,b\n")
    os.close(writing)
    call("upload", f"/dev/fd/{reading}")
    os.close(reading)
    assert [body for _, body in server.seen] == [b"a,b\n"] * 2


def test_a_refusal_is_raised_as_its_own_kind_and_not_repeated(server, call):
    server.script = [(409, {"code": "failed_precondition", "reason": "why", "detail": "Do this."})]
    with pytest.raises(troth.FailedPrecondition, match=r"why: Do this\."):
        call("add_comparator", "current")
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (BUSY, "ledger_busy"),
        (HANG_UP, "server_unreachable"),
        ((502, "<html>"), "unexpected_answer"),
        ((413, "<html>"), "proxy_body_limit"),
        ((200, "<html>Sign in</html>"), "unexpected_answer"),
    ],
)
def test_patience_ends_with_the_cause(server, call, answer, reason):
    server.script = [answer]
    with pytest.raises(troth.TrothError, match=reason):
        call("comparators", patience=0.1)


def test_lists_follow_the_cursor_past_an_empty_page(server, call):
    def page(names, cursor):
        items = [{"comparator_id": "cmp_" + "0" * 32, "name": name} | STAMP for name in names]
        return 200, {"items": items, "next_cursor": cursor}

    server.script = [page("ab", "9"), page("", "5"), page("c", None)]
    assert [it.name for it in call("comparators")] == ["a", "b", "c"]
    assert [path.partition("cursor=")[2] for path, _ in server.seen] == ["", "9", "5"]


def test_a_download_that_is_cut_short_leaves_the_old_file(server, call, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("old")
    server.script = [CUT_SHORT]
    with pytest.raises(troth.Unavailable):
        call("export_rows", DATASET, "train", path, patience=0)
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [("rows.csv", "old")]

    server.script = [CUT_SHORT, (200, "whole")]
    assert call("export_rows", DATASET, "train", path).read_text() == "whole"


@pytest.fixture
def local_stack(tmp_path, monkeypatch):
    for name in ("TROTH_URL", "TROTH_TOKEN", "TROTH_NATS_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TROTH_DATA", str(tmp_path))
    written = {"url": "http://127.0.0.1:1", "token": "local", "nats_url": "nats://127.0.0.1:2"}
    (tmp_path / "connection.json").write_text(json.dumps(written))


def test_the_environment_comes_before_the_local_stack(local_stack, monkeypatch):
    assert (find_connection().token, find_nats_url()) == ("local", "nats://127.0.0.1:2")
    monkeypatch.setenv("TROTH_TOKEN", "mine\n")
    assert (find_connection().url, find_connection().token) == ("http://127.0.0.1:1", "mine")
    assert "mine" not in repr(find_connection())


def test_the_local_token_goes_to_no_other_server(local_stack, monkeypatch, server):
    monkeypatch.setenv("TROTH_URL", server.url)
    with pytest.raises(troth.Unauthenticated, match="TROTH_TOKEN"):
        troth.Client()
    with pytest.raises(troth.Unavailable, match="TROTH_NATS_URL"):
        troth.subscribe()


def test_loopback_is_not_reached_through_a_proxy(server, call, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    server.script = [(200, {"items": []})]
    call("comparators")
    assert server.seen[0][0].startswith("/v1/")


def with_unknown_fields(document):
    if isinstance(document, list):
        return list(map(with_unknown_fields, document))
    if isinstance(document, dict) and document:
        return {key: with_unknown_fields(it) for key, it in document.items()} | {"later": 1}
    return document


def protocol(number, label):
    terms = {"name": "p", "provenance": "fixture", "labels": [label], "metrics": ["auc"]}
    terms |= {"method": {"kind": "bootstrap"}, "slices": [{"column": "region"}]}
    return STAMP | {
        "protocol_id": f"prt_{number:032x}",
        "protocol_fingerprint": FILE["digest"],
        "name": f"p{number}",
        "terms": terms,
        "declared_at": STAMP["created_at"],
        "entry_hash": "00",
    }


def test_unknown_fields_are_ignored_in_answers_and_refused_in_input(server, call):
    newer = with_unknown_fields(protocol(1, "lbl"))
    server.script = [(200, {"items": [newer], "later": 1}), (200, newer)]
    assert call("protocols")[0].terms.slices[0].column == "region"
    assert call("protocol", newer["protocol_id"]).terms.method.kind == "bootstrap"
    with pytest.raises(troth.InvalidArgument, match="later"):
        call("declare", newer["terms"])


def test_the_oldest_of_many_protocols_is_not_passed_over(server, call):
    label, other, model_id = "lbl_" + "1" * 32, "lbl_" + "2" * 32, "mdl_" + "0" * 32
    rows = [protocol(n, label if n in (0, 1500) else other) for n in range(1501)]
    server.script = [
        (200, {"model_id": model_id, "name": "m", "dataset_id": DATASET} | STAMP),
        (200, {"dataset_id": DATASET, "name": "d", "labels": [label], "status": "ready"} | STAMP),
        *(
            (200, {"items": rows[at : at + 500], "next_cursor": str(at) if at < 1500 else None})
            for at in range(0, 1501, 500)
        ),
    ]
    with pytest.raises(troth.InvalidArgument, match=f"(?s)choice_required.*prt_{1500:032x}"):
        call("evaluate", model_id)


def test_a_folder_or_glob_is_sent_as_its_unparsed_parts(server, call, tmp_path):
    server.script = [(200, FILE)]
    (folder := tmp_path / "may.parquet").mkdir()
    for name in ("part-1.csv", "part-0.csv", "_SUCCESS"):
        (folder / name).write_text(name)
    for source in (folder, f"{folder}/part-*"):
        call("upload", source)
    assert server.seen[0] == server.seen[1]
    path, body = server.seen[0]
    assert path == "/v1/files?name=may.parts.zip"
    with zipfile.ZipFile(io.BytesIO(body)) as parts:
        assert [parts.read(name) for name in parts.namelist()] == [b"part-0.csv", b"part-1.csv"]


def test_a_token_file_is_read_for_each_request(server, tmp_path, monkeypatch):
    file = tmp_path / "token"
    monkeypatch.delenv("TROTH_TOKEN", raising=False)
    monkeypatch.setenv("TROTH_TOKEN_FILE", str(file))
    url, server.script = f"http://127.0.0.1:{server.server_port}", [(200, FILE)]
    with pytest.raises(troth.Unauthenticated, match="cannot be read"):
        troth.Client(url)
    file.write_text("first\n")
    with troth.Client(url) as client:
        for content, sent in [("first", "first"), ("\ufeffnext\r\n", "next"), ("", "next")]:
            file.write_text(content)
            client.upload(__file__)
            assert server.authorization == f"Bearer {sent}"
    assert find_connection(url, "given").current_token() == "given"


def test_a_witness_takes_a_garbled_proof_for_no_proof_and_keeps_the_evidence(
    server, call, tmp_path
):
    signer, kept = Signer.generate("example.com/troth"), tmp_path / "kept"
    old, new = (Checkpoint("example.com/troth", n, bytes(32)).signed([signer]) for n in (1, 2))
    kept.write_bytes(old.encode())
    server.script = [(200, new), (200, {"from_size": 1, "to_size": 2, "hashes": ["a"]})]
    with pytest.raises(Unproved, match="not base64"):
        call("witness", kept, key=str(signer.verifier))
    assert kept.read_bytes() == old.encode()
    assert (tmp_path / "kept.conflict").read_bytes() == new.encode()
