import hashlib
from datetime import UTC, datetime, timedelta
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score

from tests.calibration import overlap as worlds
from tests.calibration.overlap import KEY, keyed_tables, numbered, shared_targets
from troth_tables.bind.datasets import SPLITS, sort_dataset
from troth_tables.overlap import derived, matching
from troth_tables.overlap.hashes import Hasher
from troth_tables.overlap.screen import Lanes, Screen
from troth_tables.overlap.sketch import Sketch, sketch

MARCH = datetime(2026, 3, 1, tzinfo=UTC)
Y = pl.col("label:y")
TASKS = ["binary", "multiclass", "regression"]


def table(seed, n=400, task="binary", prefix="c", start=1, rate=0.3):
    rng = np.random.default_rng(seed)
    outcomes = {
        "binary": lambda: pl.Series(rng.random(n) < rate).cast(pl.Int8),
        "multiclass": lambda: pl.Series(rng.integers(0, 5, n), dtype=pl.Int16),
        "regression": lambda: pl.Series(rng.normal(size=n)),
    }[task]()
    entities = [f"{prefix}{number}" for number in range(start, start + n)]
    return pl.DataFrame({"entity": entities, "split": "test", "label:y": outcomes})


def panel(seed, task, entities=150, months=4):
    frames = [
        table((seed, month), entities, task).with_columns(anchor=MARCH + timedelta(30 * month))
        for month in range(months)
    ]
    return sort_dataset(pl.concat(frames))


def seen(ours, *earlier):
    return np.any([shared_targets(ours, theirs) for theirs in earlier], axis=(0, 1)).mean()


def passes_the_screen(ours, theirs):
    our_lanes, their_lanes = Lanes(ours), Lanes(theirs)
    keys = np.union1d(our_lanes.keys, their_lanes.keys)
    here, there = (
        list(lanes.numbered(np.searchsorted(keys, lanes.keys).astype(np.uint64)))
        for lanes in (our_lanes, their_lanes)
    )
    if not there:
        return False
    spaces, _, shapes, words = zip(*there, strict=True)
    lanes = np.repeat(np.arange(len(words)), list(map(len, words)))
    screen = Screen(np.array(spaces), np.array(shapes), np.concatenate(words), lanes)
    return any(screen.candidates(lane, ours.kind).any() for lane in here if lane.is_test)


DISGUISES = {
    "one removed": lambda spent: spent.slice(1),
    "most removed": lambda spent: spent.sample(24, seed=1),
    "a new label name": lambda spent: spent.rename({"label:y": "label:z"}),
    "hard rows blanked": lambda spent: spent.with_columns(pl.when(pl.row_index() % 3 > 0).then(Y)),
    "keys in capitals": lambda spent: spent.with_columns(pl.col("entity").str.to_uppercase()),
    "an anchor added": lambda spent: spent.with_columns(anchor=MARCH),
    "a target added": lambda spent: spent.with_columns(target="t" + pl.col("entity")),
    "the entity as target": lambda spent: spent.with_columns(
        target="entity", entity=(pl.row_index() // 4).cast(pl.String)
    ),
    "an unrelated label added": lambda spent: spent.with_columns(Y.shuffle(1).alias("label:a")),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguised_holdout_is_wholly_seen_in_either_order(task, disguise):
    spent = table(0, task=task)
    disguised = DISGUISES[disguise](spent)
    assert seen(disguised, spent) == 1
    with_outcome = disguised.select(pl.col("^label:[yz]$")).drop_nulls().height
    assert seen(spent, disguised) == with_outcome / spent.height


@pytest.mark.parametrize("task", TASKS)
def test_keys_that_lost_their_zeros_or_gained_a_point_are_the_same_keys(task):
    plain = table(0, task=task, prefix="", start=0)
    padded = plain.with_columns(pl.col("entity").str.zfill(6))
    assert seen(plain.with_columns(pl.col("entity") + ".0"), padded) == 1
    assert seen(table(1, task=task, prefix="", start=0), padded) == 0


@pytest.mark.parametrize("task", TASKS)
def test_keys_that_differ_only_in_case_within_a_table_hide_nothing(task):
    spent = pl.concat([table(seed, task=task, prefix=letter) for seed, letter in enumerate("cC")])
    for part in (spent.slice(1), spent.head(400), spent.tail(400), spent.sample(400, seed=1)):
        assert seen(part, spent) == 1


@pytest.mark.parametrize(
    ("task", "rewritten"),
    [
        ("binary", 1 - Y),
        ("binary", Y.cast(pl.Float64) * 5),
        ("multiclass", (Y + 2) % 5),
        ("multiclass", Y.is_in([1, 3]).cast(pl.Int8)),
        ("regression", -Y.exp()),
        ("regression", Y.round(1)),
        ("regression", (Y > 0.8).cast(pl.Int8)),
    ],
)
def test_swapped_merged_and_rescaled_outcomes_are_the_same_outcomes(task, rewritten):
    spent = table(0, task=task)
    assert seen(spent.with_columns(rewritten), spent) == 1
    assert seen(spent, spent.with_columns(rewritten)) == 1


@pytest.mark.parametrize("task", TASKS)
def test_new_rows_and_merged_sets_are_counted_exactly(task):
    spent = [table(seed, 40, task, prefix=f"s{seed}-") for seed in range(12)]
    assert seen(pl.concat([spent[0], table(99, 40, task, prefix="new")]), *spent) == 0.5
    assert seen(pl.concat(spent), *spent) == 1
    assert seen(pl.concat(spent), *spent[3:6]) == 0.25


def test_train_rows_split_again_are_found_under_the_split_that_held_them():
    split = pl.when(pl.row_index() < 300).then(pl.lit("train")).otherwise(pl.lit("test"))
    spent = table(0).with_columns(split=split)
    ours = table(0).slice(200)
    in_train = shared_targets(ours, spent)[SPLITS.index("train")]
    trained_on = sort_dataset(ours).filter(in_train)["entity"]
    assert set(trained_on) == set(spent["entity"][200:300])
    # Fresh rows that reuse the train keys do not hide the copied test rows.
    assert seen(pl.concat([table(1, 300), table(0).slice(300)]), spent) == 0.25


def test_one_class_copied_alone_is_seen():
    spent = table(0)
    positives = spent.filter(Y == 1)
    fresh = table(1, positives.height, prefix="new", rate=0)
    assert seen(pl.concat([positives, fresh]), spent) == 0.5


def test_a_tiny_holdout_is_not_fresh_for_being_tiny():
    spent = table(0, 12).with_columns((pl.row_index() % 2).cast(pl.Int8).alias("label:y"))
    assert seen(spent.slice(1), spent) == 1


ANCHOR = pl.col("anchor")
WITHOUT_ANCHORS = {
    "first rows": lambda spent: spent.filter(ANCHOR.min() == ANCHOR),
    "last rows": lambda spent: spent.filter(ANCHOR.max() == ANCHOR),
    "any one row": lambda spent: spent.sample(fraction=1, shuffle=True, seed=1).unique(
        "entity", keep="first"
    ),
    "row numbers": lambda spent: spent.with_columns(target=pl.row_index().cast(pl.String)),
    "shuffled ids": lambda spent: spent.with_columns(
        target=pl.row_index().shuffle(1).cast(pl.String)
    ),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kept", WITHOUT_ANCHORS)
def test_dropping_the_anchors_of_a_panel_hides_nothing(task, kept):
    spent = panel(0, task)
    ours = WITHOUT_ANCHORS[kept](spent).drop("anchor")
    assert seen(ours, spent) == seen(spent, ours) == 1
    assert seen(ours, panel(1, task)) == 0


@pytest.mark.parametrize("task", TASKS)
def test_unrelated_tables_keyed_from_one_do_not_overlap(task):
    rng = np.random.default_rng(7)
    others = [
        table(seed, int(rng.integers(20, 400)), other, prefix="", rate=rng.uniform(0.1, 0.5))
        for seed, other in enumerate(TASKS * 15, 1)
    ]
    assert seen(table(0, 200, task, prefix=""), *others) == 0


@pytest.mark.parametrize("task", TASKS)
def test_a_few_keys_that_meet_and_agree_by_chance_do_not_overlap(task):
    others = [table(seed, 50, task, start=40 - seed % 6) for seed in range(1, 80)]
    assert seen(table(0, 40, task), *others) == 0


def test_the_same_customers_a_month_later_are_new_targets():
    march = table(0)
    april = march.with_columns(
        pl.when(pl.row_index() % 8 == 0).then(1 - Y).otherwise(Y).alias("label:y")
    )
    assert seen(april, march) == 0
    later = march.with_columns(anchor=MARCH + timedelta(31))
    assert seen(later, march.with_columns(anchor=MARCH)) == 0


@pytest.mark.parametrize("task", TASKS)
def test_the_line_is_where_scikit_learn_and_scipy_put_it(task):
    verdicts = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        spent = table(seed, 300, task)
        before = spent["label:y"].to_numpy()
        if task == "regression":
            after = before + rng.normal(scale=rng.uniform(0.08, 0.18), size=300)
            same = spearmanr(before, after).statistic >= 0.99
        else:
            after = np.where(rng.random(300) < rng.uniform(0.05, 0.15), before[::-1], before)
            same = cohen_kappa_score(before, after) >= 0.9
        assert seen(spent.with_columns(pl.Series("label:y", after)), spent) == same
        verdicts.add(same)
    assert verdicts == {True, False}


def test_the_screen_passes_every_match_and_little_else():
    rng, frames = np.random.default_rng(3), []
    for number in range(18):
        frame = table(number % 6, 500, TASKS[number % 3], rate=0.05 + number % 6 / 20)
        noise = pl.Series(rng.random(500) < rng.choice([0, 0.005, 0.04, 0.1]))
        frame = frame.with_columns(pl.when(noise).then(Y.shuffle(number)).otherwise(Y))
        frames += keyed_tables(frame.sample(int(rng.integers(30, 500)), seed=number))
    pairs = list(permutations(frames, 2))
    matches = {pair for pair in range(len(pairs)) if matching.by_ids(*pairs[pair]).any()}
    passed = {pair for pair in range(len(pairs)) if passes_the_screen(*pairs[pair])}
    assert len(matches) > 10
    assert matches <= passed
    assert len(passed) < len(pairs) / 2


@pytest.mark.parametrize("style", worlds.STYLES)
def test_the_screen_passes_every_match_by_scores(style):
    for seed, sizes in enumerate(worlds.COPIES.values()):
        pair = worlds.shuffled_copy(style, *sizes, np.random.default_rng(seed))
        ours, theirs = (keyed_tables(rows)[1] for rows in pair)
        matches = matching.by_content(ours, theirs, np.zeros(pair[0].height, bool)).any()
        assert passes_the_screen(ours, theirs) or not matches


def scored(seed, n=600, style="raw"):
    return worlds.holdout(np.random.default_rng(seed), n, style=style)


def reshuffled(rows):
    return numbered(rows.sample(fraction=1, shuffle=True, seed=1))


SCORE = pl.col("score:y")
NEW_KEYS = {
    "shuffled and numbered again": reshuffled,
    "hashed ids": lambda spent: spent.with_columns(pl.col("entity").hash().cast(pl.String)),
    "a sample": lambda spent: reshuffled(spent).head(60),
    "the last digit changed": lambda spent: reshuffled(spent).with_columns(SCORE * (1 + 3e-16)),
    "an anchor added": lambda spent: reshuffled(spent).with_columns(anchor=MARCH),
    "classes swapped": lambda spent: reshuffled(spent).with_columns((1 - Y).alias("label:y")),
}


@pytest.mark.parametrize("role", ["score:y", "feature:x"])
@pytest.mark.parametrize("disguise", NEW_KEYS)
def test_rows_under_new_keys_are_seen_by_their_scores_or_features(disguise, role):
    spent, again = (
        it.rename({"score:y": role}) for it in (scored(0), NEW_KEYS[disguise](scored(0)))
    )
    assert seen(again, spent) == 1
    assert seen(again, scored(1).rename({"score:y": role})) == 0


def test_a_float32_score_is_the_same_however_it_was_widened():
    narrow = scored(0).with_columns(SCORE.cast(pl.Float32))
    as_decimals = narrow.with_columns(SCORE.cast(pl.String).cast(pl.Float64))
    assert seen(reshuffled(as_decimals), narrow.with_columns(SCORE.cast(pl.Float64))) == 1


def test_scores_are_seen_whichever_table_saved_them_as_float32():
    narrow = reshuffled(scored(0)).with_columns(SCORE.cast(pl.Float32).cast(pl.Float64))
    assert seen(narrow, scored(0)) == seen(scored(0), narrow) == 1
    assert seen(narrow, scored(1)) == 0


def test_feature_rows_of_text_and_blanks_are_seen_though_the_old_index_came_along():
    features = {
        "feature:plan": pl.format("plan {}", pl.row_index() % 40),
        "feature:spend": pl.when(pl.row_index() % 9 > 0).then(SCORE.round(2)),
    }
    spent = scored(0).with_columns(**features).drop("score:y")
    again = reshuffled(spent.with_columns(pl.row_index().cast(pl.Float64).alias("feature:index")))
    assert seen(again.head(400), spent) == 1


def test_a_whole_copy_is_seen_under_scores_that_identify_no_row():
    spent = scored(0, 2000).with_columns(SCORE.round(1))
    assert seen(reshuffled(spent), spent) == 1
    assert seen(scored(1, 2000).with_columns(SCORE.round(1)), spent) == 0


def test_equal_scores_with_other_outcomes_or_anchors_are_other_targets():
    spent = scored(0)
    assert seen(reshuffled(spent.with_columns(Y.shuffle(1))), spent) == 0
    later = reshuffled(spent).with_columns(anchor=MARCH + timedelta(1))
    assert seen(later, spent.with_columns(anchor=MARCH)) == 0


def test_a_few_rows_known_by_id_implicate_no_row_that_shares_a_score_by_chance():
    zeros = pl.when(pl.row_index() % 3 > 0).then(SCORE).otherwise(0.0).alias("score:y")
    spent, fresh = (scored(seed, 2000).with_columns(zeros) for seed in (0, 1))
    ours = pl.concat(
        [spent.head(80), fresh.slice(80).with_columns(entity="new" + pl.col("entity"))]
    )
    assert seen(ours, spent) == 0.04


@pytest.mark.parametrize("values", ["passes", "seconds"])
def test_case_keys_with_their_scores_identify_a_suite(values):
    def suite(seed):
        rng = np.random.default_rng(seed)
        scores = (rng.random(164) < 0.6) * 1.0 if values == "passes" else rng.lognormal(size=164)
        return numbered(pl.DataFrame({"split": "test", "score:m": scores}))

    assert seen(suite(0).slice(20).rename({"score:m": "score:other"}), suite(0)) == 1
    assert seen(suite(1), suite(0)) == 0
    assert seen(reshuffled(suite(0)), suite(0)) == (values == "seconds")


def test_a_suite_is_seen_though_its_comparator_was_run_again():
    def suite(passes):
        return numbered(pl.DataFrame({"split": "test", "score:m": passes * 1.0}))

    first, unrelated = np.random.default_rng(0).random((2, 300)) < 0.6
    again, spent = suite(first ^ (np.arange(300) % 10 == 0)), suite(first)
    assert seen(again, spent) == 1
    assert passes_the_screen(keyed_tables(again)[0], keyed_tables(spent)[0])
    assert seen(suite(unrelated), spent) == 0


@pytest.mark.parametrize("older", ["another label", "anchored", "another label, anchored"])
def test_outcomes_that_mostly_stay_do_not_tie_customers_to_another_question_or_time(older):
    now = table(0, 2000)
    then = now.with_columns(
        pl.when(pl.row_index() % 40 == 0).then(1 - Y).otherwise(Y).alias("label:y")
    )
    assert seen(now, then) == 1
    then = then.with_columns(anchor=MARCH) if "anchored" in older else then
    then = then.rename({"label:y": "label:z"}) if "label" in older else then
    assert seen(now, then) == seen(then, now) == 0


def test_customers_who_always_or_never_buy_do_not_tie_a_month_to_another_labels_panel():
    rng = np.random.default_rng(0)
    habit = rng.choice([0, 0.5, 1], 600)
    months = [
        table(0, 600).with_columns(pl.Series("label:y", rng.random(600) < habit, pl.Int8))
        for _ in range(13)
    ]
    year = pl.concat(
        it.with_columns(anchor=MARCH + timedelta(n)) for n, it in enumerate(months[1:])
    )
    assert seen(months[0], year.rename({"label:y": "label:z"})) == 0


def test_a_book_holds_the_targets_of_its_entities_up_to_its_end():
    def events(seed):
        days = np.random.default_rng(seed).random((50, 60)) < 0.3
        rows = [(f"c{who}", MARCH + timedelta(int(day))) for who, day in np.argwhere(days)]
        return pl.DataFrame(rows, ["entity", "time"], orient="row")

    through = MARCH + timedelta(40)
    built = events(0).select("entity", anchor="time", split=pl.lit("test"), **{"label:y": 0})
    built = sort_dataset(built.filter(MARCH + timedelta(30) < ANCHOR))
    built = built.with_columns(ANCHOR + timedelta(hours=1))  # A calendar's anchors are no events.
    [own] = derived.by_events([events(0)], through, Hasher(KEY))
    in_time = (built["anchor"] <= through).to_numpy()
    for seed, expected in ((0, in_time), (1, np.zeros_like(in_time))):
        [book], [ours] = (
            derived.by_events([events(seed)], through, Hasher(KEY)),
            keyed_tables(built),
        )
        assert passes_the_screen(ours, book)
        assert (matching.by_events(ours, book, in_time, own).any(axis=0) == expected).all()


ODD_COLUMNS = {
    "blank numbers": pl.lit(None, pl.Float64),
    "blank text": pl.lit(None, pl.String),
    "one answer": pl.when(pl.row_index() == 0).then(0.5),
    "constant": pl.lit(0.0),
    "extremes": (pl.row_index() - 20.0) * 8e306,
    "tiny": pl.row_index() * 5e-324,
    "classes": (pl.row_index() % 3).cast(pl.Int16),
}


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("odd", ODD_COLUMNS)
def test_any_stored_table_can_be_indexed_and_compared(odd, rows):
    """One that could not would stop every look."""
    roles = ["feature:x"] if "text" in odd else ["feature:x", "score:y", "score:measure"]
    for outcomes in (Y, pl.lit(None, pl.Int8)):
        frame = table(0, rows).with_columns(
            outcomes.alias("label:y"), **dict.fromkeys(roles, ODD_COLUMNS[odd])
        )
        for each in keyed_tables(frame):
            passes_the_screen(each, each)
        assert shared_targets(frame, frame).shape == (len(SPLITS), rows)


def test_a_stored_sketch_reads_back():
    made = sketch(panel(0, "regression"), KEY)
    assert Sketch.from_bytes(made.to_bytes()).to_bytes() == made.to_bytes()


def test_a_sketch_holds_no_key_and_depends_on_the_secret():
    frame = table(0, prefix="customer-")
    assert b"customer" not in sketch(frame, KEY).to_bytes()
    assert not set(sketch(frame, KEY).ids[0]) & set(sketch(frame, KEY + b"!").ids[0])


def test_hashes_are_the_cbc_mac_of_length_and_text():
    key = hashlib.blake2b(KEY, digest_size=16, person=b"text").digest()

    def literal(text):
        data = text.encode()
        message = len(data).to_bytes(16, "little") + data + bytes(-len(data) % 16)
        cipher = Cipher(algorithms.AES(key), modes.CBC(bytes(16))).encryptor()
        return int.from_bytes(cipher.update(message)[-16:-8], "little")

    texts = ["7", "007", "é", "a\0", "a", "x" * 16, "x" * 17, "y" * 256]
    hashes = Hasher(KEY).texts(pl.Series([*texts, "z" * 257, "z" * 258, "z" * 257])).tolist()
    assert hashes[:-3] == [literal(text) for text in texts]
    assert hashes[-3] == hashes[-1] != hashes[-2]
