"""An outsider's checks of a real verdict, and an engineer's queries about it."""

import io
import json
import zipfile
from base64 import b64decode
from pathlib import Path

import asyncpg
import polars as pl
import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

import troth
from tests.e2e.study import Study, customers, refused
from troth.auditing.inputs import recompute_from
from troth_contracts.ledger import parse_entry
from troth_ledger.checkpoints import Checkpoint, unverified_checkpoint
from troth_ledger.dsse import seal
from troth_ledger.keyring import read_keyring
from troth_ledger.lineage import Lineage
from troth_ledger.notes import Unproved, Verifier


@pytest.fixture(scope="module")
def study(client):
    study = Study(client, arms=["linear"]).declare()
    study.earlier = client.checkpoint()
    study.rows = customers()
    study.add(
        study.rows.with_columns(split=pl.Series(["train", "test"] * 200)),
        split="split",
        features=["noise"],
    )
    study.model = study.seal(study.rows)
    study.evaluation = client.evaluate(study.model, study.protocol)
    study.report_id = study.evaluation.report_id
    return study


@pytest.fixture(scope="module")
def key(client):
    return client.ledger_keys()[0]


@pytest.fixture(scope="module")
def receipt(http, study):
    return http.get(f"/v1/audit/receipts/{study.report_id}").json()


def failure(receipt, key, tmp_path):
    (tmp_path / "receipt").write_text(json.dumps(receipt))
    result = troth.verify(tmp_path / "receipt", key=key)
    assert not result.ok
    return result.steps[-1].name


def test_a_receipt_says_what_it_proves_and_what_it_does_not(cli, study, key):
    Path("earlier").write_text(study.earlier)
    path = cli("receipt", study.model.name, "--since", "earlier", "--json").json["path"]
    alone = cli("verify", path, "--key", key).out
    assert "confirmatory PASS" in alone
    assert "That no earlier look at this holdout took place" in alone
    assert study.rows["customer"][0] not in Path(path).read_text()

    cli("verify", path, "--key", key, "--checkpoint", "earlier")
    cli("audit", "export", "ledger")
    cli("verify", "ledger", "--key", key, "--checkpoint", "earlier")
    whole = cli("verify", path, "--key", key, "--export", "ledger", "--checkpoint", "earlier").out
    assert "holds no earlier look" in whole
    assert "That no earlier look" not in whole

    entries = Path("ledger").read_bytes().splitlines(keepends=True)
    Path("too early").write_bytes(b"".join(entries[: study.evaluation.position]))
    assert "too early" in cli("verify", path, "--key", key, "--export", "too early", expect=1).out


def test_an_independent_library_reads_the_statement(receipt, study, key):
    verifier = Verifier.parse(key)
    envelope = Envelope.from_dict(json.loads(json.dumps(receipt["envelope"])))
    public = {"public": verifier.public.hex()}
    assert envelope.verify([SSlibKey(verifier.label, "ed25519", "ed25519", public)], 1)
    statement = json.loads(envelope.payload)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    digest = statement["subject"][0]["digest"]["sha256"]
    assert f"sha256:{digest}" == study.evaluation.report_fingerprint
    assert statement["predicate"]["report"]["terms"]["name"] == study.name


def test_an_altered_receipt_fails_at_the_step_that_it_breaks(receipt, key, tmp_path, stack):
    entries, envelope = receipt["entries"], receipt["envelope"]
    edited = entries[-1] | {"entry": entries[-1]["entry"].replace('"pass"', '"fail"')}
    assert failure(receipt | {"entries": [*entries[:-1], edited]}, key, tmp_path) == "inclusion"
    for needed in ("protocol.declared", "dataset.built", "scores.sealed", "holdout.accessed"):
        fewer = [each for each in entries if f"troth.{needed}.v1" not in each["entry"]]
        assert failure(receipt | {"entries": fewer}, key, tmp_path) == "report and protocol"

    # Even the key's holder cannot attach another report to the verdict's entry.
    signers = read_keyring(stack.folder / "secrets/signing-key").signers
    payload = b64decode(envelope["payload"]).replace(b'"units":200', b'"units":900')
    resigned = seal(envelope["payloadType"], payload, signers)
    assert failure(receipt | {"envelope": resigned}, key, tmp_path) == "report and protocol"


def test_a_lineage_out_of_order_or_with_a_hidden_look_is_rejected(receipt, study):
    def lineage():
        entries = [parse_entry(each["entry"].encode()) for each in receipt["entries"]]
        return Lineage(study.report_id, entries)

    late = lineage()
    late.protocol.entry.position = late.dataset.position + 1
    with pytest.raises(Unproved, match="precedes 'protocol declared'"):
        late.check_order()
    hidden = lineage().access.entry
    hidden.position -= 1
    with pytest.raises(Unproved, match="after 1 earlier look"):
        lineage().looks_before([hidden], [])


def test_with_inputs_takes_a_steward_is_a_look_and_recomputes(cli, stack, client, study, key):
    with troth.Client(stack.url, stack.tokens["author"]) as author, refused("role_too_low"):
        author.receipt(study.report_id, "refused.zip", with_inputs=True)
    cli("receipt", study.report_id, "--with-inputs", "-o", "full.zip")
    looks = [(a.purpose, a.partition) for a in client.holdout_accesses(study.dataset)]
    assert ("verification", "test") in looks
    assert cli("verify", "full.zip", "--key", key, "--json").json["steps"][-1] == {
        "number": 6,
        "name": "recomputation",
        "ok": True,
        "detail": "The sealed dataset and scores give the same numbers and the same verdict.",
    }

    with zipfile.ZipFile("full.zip") as full, zipfile.ZipFile("less.zip", "w") as less:
        report = study.evaluation.report.document()
        report["verdict"]["criteria"][0]["improvement"] += 1e-9
        with pytest.raises(Unproved, match="improvement"):
            recompute_from(full, report, None)
        for name in full.namelist():
            content = full.read(name)
            if "dataset" in name:
                pl.read_parquet(content).head(-1).write_parquet(fewer := io.BytesIO())
                content = fewer.getvalue()
            less.writestr(name, content)
    assert "the dataset as sealed" in cli("verify", "less.zip", "--key", key, expect=1).out


def test_a_watcher_follows_growth_and_alarms_on_a_fork_or_a_cut(cli, stack, study, key):
    kept, watch = Path("kept"), ("audit", "watch", "kept", "--key", key, "--once")
    kept.write_text(study.earlier)
    cli(*watch)
    now = unverified_checkpoint(kept.read_text())
    assert now.size > unverified_checkpoint(study.earlier).size

    signers = read_keyring(stack.folder / "secrets/signing-key").signers
    for size, alarm in ((now.size - 1, "forked"), (now.size + 10**6, "tail was cut")):
        kept.write_text(note := Checkpoint(now.origin, size, bytes(32)).signed(signers))
        assert alarm in cli(*watch, expect=1).err
        assert kept.read_text() == note
        assert unverified_checkpoint(Path("kept.conflict").read_text()).size >= now.size


async def test_the_manuals_queries_run_as_the_read_only_role(stack, study):
    manual = (Path(__file__).parents[2] / "docs/audit.md").read_text()
    examples = manual.split("```sql")[1].split("```")[0].split(";")[:-1]
    connection = await asyncpg.connect(stack.database_url)
    try:
        assert all([await connection.fetch(query) for query in examples])
        query = "SELECT overall, confirmatory FROM verdicts WHERE report_id = $1"
        assert tuple(await connection.fetchrow(query, study.report_id)) == ("pass", True)
    finally:
        await connection.close()


def test_an_engineer_follows_the_verdict_from_the_command_line(cli, study):
    def kinds(*arguments):
        return [e["type"].split(".", 1)[1][:-3] for e in cli(*arguments, "--json").json["items"]]

    story = [
        *("label.declared", "comparator.declared", "protocol.declared", "dataset.built"),
        *("model.registered", "scores.sealed", "scores.sealed", "evaluation.requested"),
        *("evaluation.started", "holdout.accessed", "evaluation.measured", "verdict.issued"),
    ]
    assert kinds("audit", "lineage", study.report_id) == story
    assert kinds("audit", "timeline", study.name)[: len(story)] == story
    mine = ("--subject", study.report_id, "--type", "verdict.issued")
    assert kinds("audit", "events", *mine) == ["verdict.issued"]
    assert "pass (confirmatory)" in cli("audit", "tail", *mine, "--after", 0, "--limit", 1).out
    assert "succeeded" in cli("audit", "attempts", "--protocol", study.name).out
    then = cli("audit", "state", "--at", study.protocol.position).out
    assert study.protocol.protocol_id in then
    assert study.dataset.dataset_id not in then
