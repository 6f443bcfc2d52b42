"""The cache may forget at any time, but never answers from a state older than one it has seen."""

import random

import pytest

from troth_runtime.projection.cache import RecordCache


@pytest.mark.parametrize("seed", range(30))
def test_no_order_of_answers_brings_an_older_state_back(seed):
    """Two aggregates' versions are the state's number. Answers arrive late, and in any order."""
    draw, cache = random.Random(seed), RecordCache()
    stored, newest_seen, in_flight, hits = 0, 0, [], 0
    for _ in range(1000):
        step = draw.choices(["ask", "run", "answer", "write", "rival"], [6, 8, 8, 1, 0.5])[0]
        waiting = [it for it in in_flight if ("state" in it) == (step == "answer")]
        if step == "ask" and len(in_flight) < 5:
            in_flight.append({"began": cache.mark(), "name": draw.choice("ab")})
        elif step == "run" and waiting:
            draw.choice(waiting)["state"] = stored
        elif step == "rival":
            stored += 1
        elif step == "write" and all("began" in it for it in in_flight):
            stored += 1
            in_flight.append({"state": stored, "known": cache.known})
        elif step == "answer" and waiting:
            in_flight.remove(done := draw.choice(waiting))
            state = done["state"]
            if "began" in done:
                cache.saw(str(state), done["began"]).add_versions({done["name"]: state})
            else:
                versions = dict.fromkeys("ab", state)
                cache.wrote(done["known"], str(state - 1), str(state), versions, [])
            newest_seen = max(newest_seen, state)
        assert all(version >= newest_seen for version in cache.known.versions.values())
        hits += bool(cache.known.versions)
    assert hits > 100


def test_a_change_drops_the_lists_of_its_kind_alone():
    cache = RecordCache()
    cache.saw("one", cache.mark())
    for kind in ("model", "scores"):
        cache.known.add_list(kind, "all", [])
    cache.wrote(cache.known, "one", "two", {}, [("scores", "scr_1", "{}")])
    assert [cache.known.listed(kind, "all") for kind in ("model", "scores")] == [[], None]
    cache.wrote(cache.known, "two", "three", {}, None)
    assert cache.known.listed("model", "all") is None


def test_it_stays_small():
    cache = RecordCache()
    for state in range(1000):
        cache.wrote(
            cache.known, str(state), str(state + 1), {}, [("model", str(state), "x" * 100_000)]
        )
        assert cache.known.size < 5_000_000
