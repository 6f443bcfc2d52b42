"""An erased entity is in no later result, and its key is nowhere on the ledger."""

from pathlib import Path

import polars as pl
import pytest

from tests.e2e.event_data.shop import FULL_BOOK, events_of, open_shop, rarely_seen
from tests.unit.timeline.scenarios import day
from troth import TrothError


def test_erasure(client, author, stack, cli):
    shop = open_shop(client, "erasure")
    bundle = shop.bundle("1")
    before = shop.backtest(bundle=bundle).report
    tested, trained = (client.rows(shop.dataset, s, outcomes=True) for s in ("test", "train"))
    gone = [*tested["entity"].unique().sort()[:7], *trained["entity"].unique().sort()[:3]]
    waiting = shop.backtest(bundle=bundle, wait=False, **FULL_BOOK).backtest_id
    stack.http().get(f"/v1/backtests/{waiting}?wait=60")

    with pytest.raises(TrothError, match="role_too_low"):
        author.erase(gone)
    pl.DataFrame({"entity": gone[1:]}).write_csv("gone.csv")
    (erasure,) = cli("erase", gone[0], "--file", "gone.csv", "--json").json["items"]
    assert erasure["count"] == 10
    assert [again.erasure_id for again in client.erase(gone[::-1])] == [erasure["erasure_id"]]

    stale = stack.http().get(f"/v1/backtests/{waiting}/scoring/events?step=1")
    assert stale.json()["reason"] == "erasures_changed"
    after = shop.backtest(bundle=bundle).report
    assert (after.n_erased, after.n_entities) == (10, before.n_entities - 7)
    assert after.recompute.erasures_fingerprint != before.recompute.erasures_fingerprint
    assert client.backtest_by_id(before.backtest_id).report == before

    handed_out = []

    def counting(events):
        handed_out.append(events.height)
        return rarely_seen(events)

    cutoffs = [day(140), day(160)]  # Nobody begins in between, so the steps share a roster.
    full_book = shop.backtest(bundle=bundle, wait=False, **FULL_BOOK | {"cutoffs": cutoffs})
    assert client.score(bundle, counting) == [full_book.backtest_id]
    kept = events_of("erasure").filter(~pl.col("entity").is_in(gone))
    assert handed_out == [(kept["time"] <= cutoff).sum() for cutoff in cutoffs]
    assert client.backtest_by_id(full_book.backtest_id).report.n_erased == 10

    report = client.evaluate(bundle.model_id, shop.protocol).report
    assert report.evaluation_basis.erased_entities == 10
    cli("receipt", bundle.model_id, "--with-inputs", "--output=erased.zip")
    cli("verify", "erased.zip", "--key", client.ledger_keys()[0])
    rebuilt = client.build_dataset(
        shop.snapshot, protocol=shop.protocol, test=0.5, start=day(0), end=day(120)
    )
    assert rebuilt.counts.entities == shop.dataset.counts.entities - 10
    for dataset in (shop.dataset, rebuilt):
        for split in ("train", "test"):
            assert not set(gone) & set(client.rows(dataset, split, outcomes=True)["entity"])
    theirs = set(tested.filter(pl.col("entity").is_in(gone))["target"])
    assert not theirs & set(client.past_events(shop.dataset, "test")["target"])
    assert "-customer-" not in stack.http().get("/v1/audit/export").text

    client.erase([tested["entity"].max()])
    assert "inputs_erased" in cli("receipt", bundle.model_id, "--with-inputs", expect=3).err
    assert not list(Path().glob("rpt_*"))
    asked = client.audit_events(type="scoring.requested", subject=full_book.backtest_id)
    first, second = (it.data["waiting_for"] for it in asked)
    assert first["roster"] == second["roster"]
    for digest in (first["events"], second["events"], first["roster"]):
        assert not list(stack.blobs.rglob(f"sha256/{digest.removeprefix('sha256:')}*"))
