"""The console where a test needs several replicas, an identity provider or the database's owner."""

import asyncio
import os
import time
import zlib
from contextlib import asynccontextmanager

import httpx
import time_machine

from tests.e2e.console.reading import next_page, positions, text
from tests.formats.samples import sample_data
from tests.integration.audit.ledger import draft, soon
from tests.unit.reports import sample_reports
from tests.unit.runtime import test_oidc
from tests.unit.runtime.test_oidc import authenticator
from troth_audit.console import listing, protocols
from troth_contracts.events import event_classes
from troth_contracts.topology import NOUNS
from troth_ledger.canonical import canonical
from troth_ledger.keyring import read_keyring, write_keyring

__all__ = ["authenticator"]

PROTOCOL = f"prt_{1:032x}"


@asynccontextmanager
async def visiting(replica, token=None, **options):
    transport = httpx.ASGITransport(replica._app)
    async with httpx.AsyncClient(transport=transport, base_url="http://a.test", **options) as http:
        if token:
            assert (await http.post("/console/sign-in", data={"token": token})).status_code == 303
        yield http


def verdict(number, overall="fail", **changes):
    data = {"protocol_id": PROTOCOL, "overall": overall, "confirmatory": number % 7 == 0}
    return draft(
        "verdict.issued", f"rpt_{number:032x}", sample_data("verdict.issued", **data | changes)
    )


def declared():
    return draft("protocol.declared", PROTOCOL, sample_data("protocol.declared", name="p"))


async def link_from(replica, token):
    async with visiting(replica, headers={"Authorization": f"Bearer {token}"}) as http:
        return (await http.post("/console/links")).json()["path"]


async def test_sessions_and_links_hold_across_replicas_and_lapse_in_time(bench):
    one, other, token = await bench.replica(), await bench.replica(), bench.servers.tokens["reader"]
    link, late = await link_from(one, token), await link_from(one, token)
    async with visiting(other) as there:
        assert (await there.get(link)).status_code == 303
    async with visiting(one, cookies=there.cookies) as here:
        assert "works once" in text(await here.get(link), 401)
        with time_machine.travel(time.time() + 602):
            assert "works once" in text(await here.get(late), 401)
            assert "reader" in text(await here.get("/console/verdicts"))
        # The browser would drop the cookie by now. A copy of it must fail too.
        kept = {"Cookie": "; ".join(f"{name}={value}" for name, value in there.cookies.items())}
        with time_machine.travel(time.time() + 12 * 3600 + 2):
            assert "has ended" in text(await here.get("/console/verdicts", headers=kept), 401)

    folder = bench.servers.blobs / "sign-in/v1"
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    await link_from(other, token)
    assert len(list(folder.iterdir())) == 1


async def test_a_session_outlives_a_rotation_but_not_its_keys_retirement(bench, tmp_path):
    keys, file = read_keyring(bench.servers.settings("audit").signing_key_file), tmp_path / "keys"
    write_keyring(file, keys)
    replica, rotated = await bench.replica(signing_key_file=file), keys.with_new_key()
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        for keyring, status in ((rotated, 200), (rotated.with_old_keys_retired(), 401)):
            write_keyring(file, keyring)
            replica.audit.signer.reload_keys()
            assert (await http.get("/console/ledger")).status_code == status


async def test_a_long_jwt_signs_in_until_it_expires(replica, authenticator):
    replica._app.state.authenticator = authenticator
    token = test_oidc.token(groups=["science", *(f"group-{n:030}" for n in range(145))])
    assert len(token) > 7500
    async with visiting(replica, token) as http:
        (cookie,) = [f"{name}={value}" for name, value in http.cookies.items()]
        assert len(cookie) < 300
        assert "u1 Sign out" in text(await http.get("/console/verdicts"))
        await http.post("/console/sign-out")
        assert "has ended" in text(
            await http.get("/console/ledger", headers={"Cookie": cookie}), 401
        )
        await http.post("/console/sign-in", data={"token": test_oidc.token(sub="u2")})
        assert "u2 Sign out" in text(await http.get("/console/verdicts"))
        with time_machine.travel(time.time() + 662):
            assert "has ended" in text(await http.get("/console/verdicts"), 401)


async def test_paging_finds_each_match_once_however_far_back(bench, replica, monkeypatch):
    monkeypatch.setattr(listing, "SEARCHED", 60)
    monkeypatch.setattr(protocols, "BUSY", 60)
    drafts = [verdict(n, "pass" if n % 3 == 0 else "fail") for n in range(200)]
    # It names the protocol, but was judged under another.
    stranger = verdict(203, "incomplete", protocol_id=f"prt_{2:032x}", artifact_digest=PROTOCOL)
    await (await bench.client()).append([declared()])
    await (await bench.client("verdict")).append([*drafts, stranger])
    wanted = {
        f"verdicts?protocol={PROTOCOL}": range(200),
        "verdicts?overall=pass": range(0, 200, 3),
        "verdicts?overall=pass&standing=confirmatory": range(0, 200, 21),
        f"verdicts?protocol={PROTOCOL}&standing=confirmatory": range(0, 200, 7),
        f"ledger?q={5:032x}": [5],
    }
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        for query, numbers in wanted.items():
            path, found = f"/console/{query}", []
            while path:
                page = await http.get(path)
                path, found = next_page(page), found + positions(page)
                assert not (path and "Nothing matches" in page.text)
            assert found == [number + 2 for number in reversed(numbers)], query
        assert "Incomplete" not in text(await http.get("/console/protocols"))
        assert "long history" in text(await http.get(f"/console/protocols/{PROTOCOL}"))


async def test_an_entry_altered_in_the_database_is_never_shown_as_a_pass(bench, replica):
    await (await bench.client("verdict")).append([verdict(n) for n in range(10)])
    async with visiting(replica, bench.servers.tokens["reader"]) as http:

        async def all_proved():
            return "10 ledger entries behind" in text(await http.get("/console/verdicts"))

        await soon(all_proved)
        await bench.sql(
            """UPDATE audit.ledger SET
               body = convert_to(replace(convert_from(body, 'UTF8'), '"fail"', '"pass"'), 'UTF8')
               WHERE position = 1"""
        )
        await bench.sql(
            r"UPDATE audit.ledger SET tower = sha256('\x00'::bytea || body) WHERE position = 1"
        )
        listed = await http.get("/console/verdicts")
        assert "Do not rely on this page" in text(listed)
        assert "badge pass" not in listed.text
        assert "Verification fails" in text(await http.get("/console/ledger"))
        assert "entry_altered" in text(await http.get(f"/console/reports/rpt_{0:032x}"), 500)

        await bench.roll_back_to(0)
        await replica.audit.guard.check()
        assert "not to be relied on" in text(await http.get("/console/verdicts"))


async def test_a_backtest_is_shown_as_it_stands(bench, replica):
    client = await bench.client("backtest")
    report, id_ = sample_reports.backtest("<script>"), f"bkt_{1:032x}"
    stored = canonical(report.document())
    digest = await asyncio.to_thread(replica.audit.blobs.put, stored)
    requested = sample_data("backtest.requested")
    completed = sample_data("backtest.completed", report_fingerprint=digest)
    waiting = sample_data("scoring.requested")
    steps = [
        ("backtest.requested", requested, "Running", "has not finished"),
        ("scoring.requested", waiting, "Waiting for troth score", "troth score --bundle"),
        ("backtest.failed", {"backtest_id": id_, "reason": "timeout"}, "Failed", "the deadline"),
        ("backtest.requested", requested, "Running", "has not finished"),
        ("backtest.completed", completed, "Completed", "Median lead"),
    ]
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        for kind, data, status, words in steps:
            await client.append([draft(kind, id_, data)])
            assert text(await http.get("/console/backtests")).count(status) == 1
            page = await http.get(f"/console/backtests/{id_}")
            assert words in text(page)
        assert "<script>" not in page.text
        assert (await http.get(f"/console/backtests/{id_}/report.json")).content == stored


async def test_a_name_of_any_age_is_on_the_first_page(bench, replica, monkeypatch):
    monkeypatch.setattr(listing, "SEARCHED", 60)
    names = ["Alte Überprüfung", "风控模型", *(f"model {n}" for n in range(130))]
    ids = [f"mdl_{n:032x}" for n in range(len(names))]
    models = [
        draft("model.registered", id_, sample_data("model.registered", name=name, model_id=id_))
        for id_, name in zip(ids, names, strict=True)
    ]
    nested = sample_data("model.registered", configuration={"loss": "GRÖSSE"})
    await (await bench.client()).append([*models, draft("model.registered", "mdl_x", nested)])
    async with visiting(replica, bench.servers.tokens["reader"]) as http:

        async def found(**filters):
            page, every = await http.get("/console/ledger", params=filters), []
            while path := next_page(page):
                every, page = every + positions(page), await http.get(path)
            return every + positions(page)

        for words, position in (("PRÜFUNG alte", 1), ("uberprufung", 1), ("模型", 2)):
            assert positions(await http.get("/console/ledger", params={"q": words})) == [position]
            assert names[position - 1] in text(await http.get(f"/console/models?q={words}"))
        assert await found(q="model") == [*range(132, 2, -1)]
        assert await found(q="größe loss") == [133], "no name has these, so the text is searched"
        assert await found(q="alte", type="label.declared") == []
        for odd in ("'", "\\", "zz:* | !qq", "@", "\U0001f600", "w" * 200):
            assert await found(q=odd, type="it's") == []
            assert "Nothing matches" in text(await http.get("/console/models", params={"q": odd}))


async def test_an_invalid_entry_of_any_kind_takes_no_list_down(bench, replica):
    for service, nouns in NOUNS.items():
        kinds = [kind for kind in event_classes() if kind.partition(".")[0] in nouns]
        if service != "audit":
            drafts = [draft(kind, f"xyz_{zlib.crc32(kind.encode()):032x}") for kind in kinds]
            await (await bench.client(service)).append(drafts)
    lists = "verdicts models human-checks protocols studies holdouts looks backtests bypasses"
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        for path in (*lists.split(), "erasures", "ledger", "ledger?before=20"):
            assert "This page is incomplete" in text(await http.get(f"/console/{path}")), path


async def test_with_no_registry_a_holdout_is_never_called_fresh(bench, replica):
    dataset = f"dst_{1:032x}"
    await (await bench.client()).append(
        [draft("dataset.built", dataset, sample_data("dataset.built"))]
    )
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        for path in ("holdouts", f"holdouts/{dataset}"):
            shown = text(await http.get(f"/console/{path}"))
            assert ("Not known" in shown, "Fresh" in shown) == (True, False)
