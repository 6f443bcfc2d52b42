"""The builder and both engines, as slowly and literally as the manual says them.

Nothing here is shared with the library but the seed of the random scorer. Events are
(entity, time, type, value), in any order.
"""

import statistics
from datetime import UTC, datetime, timedelta

from troth_stats.seeds import named_seed

DAY = timedelta(days=1)
WORD = 2**64


def mixed(state):
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % WORD
    state = (state ^ state >> 27) * 0x94D049BB133111EB % WORD
    return state ^ state >> 31


def key_hash(key):
    state = 0xCBF29CE484222325
    for byte in key.encode():
        state = (state ^ byte) * 0x100000001B3 % WORD
    return mixed(state)


def noise(key, moment):
    micros = (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    seeded = mixed(key_hash(key) ^ named_seed(0, "random", "backtest"))
    return mixed((seeded + micros) % WORD) >> 11


def own(events, entity):
    return sorted((event for event in events if event[0] == entity), key=lambda event: event[1])


def features(events, entity, moment, names):
    past = [event for event in own(events, entity) if event[1] <= moment]
    earlier = [event[1] for event in past if event[1] < moment]

    def within(days):
        return [event for event in past if event[1] > moment - days * DAY]

    found = {
        "recency_days": (moment - max(earlier)) / DAY if earlier else 0,
        "first_event": 0 if earlier else 1,
        "tenure_days": (moment - past[0][1]) / DAY,
        "events_total": len(past),
        **{f"events_{days}d": len(within(days)) for days in (7, 30, 90)},
        "value_total": sum(event[3] or 0 for event in past),
        "value_30d": sum(event[3] or 0 for event in within(30)),
    }
    for name in names:
        counted, _, kind = name.partition(":")
        if kind:
            among = past if counted == "events_total" else within(30)
            found[name] = sum((event[2] or "").lower() == kind for event in among)
    return {f"feature:{name}": float(found[name]) for name in names}


def outcome(events, observations, entity, anchor, label, clock, deadline=None):
    """(value, outcome time, censored)"""
    history = own(events, entity)
    if rule := label.rule:
        end = anchor + rule.horizon_days * DAY
        if end > clock:
            return None, None, True
        matching = [
            time
            for _, time, kind, _ in history
            if anchor < time <= end
            and (rule.event_type is None or (kind or "").lower() == rule.event_type.lower())
        ]
        if rule.kind == "presence":
            return (1, matching[0], False) if matching else (0, None, False)
        return (0, None, False) if matching else (1, end, False)
    matured = [
        (time, value)
        for who, time, value in sorted(observations, key=lambda seen: seen[1])
        if who == entity
        and anchor == max((event[1] for event in history if event[1] <= time), default=None)
        and anchor + label.maturation_days * DAY <= time <= min(clock, deadline or clock)
    ]
    for wanted in (1, 0, None):
        for time, value in matured:
            if value == wanted:
                return value, time, False
    return None, None, True


def split_of(entity, anchor, sampling, longest):
    """(split, exclusion, the last instant that it may learn from)"""
    if shares := sampling.split:
        lot = (key_hash(entity) >> 11) / 2**53
        held_out = "test" if lot < shares.test else "validation"
        return (held_out if lot < shares.test + shares.validation else "train"), None, None
    plan = sampling.temporal_plan
    ends = {"train": plan.train_end, "validation": plan.validation_end, "test": plan.test_end}
    for name, end in ends.items():
        if anchor <= end:
            deadline = None if name == "test" else end
            if anchor + longest * DAY > end:
                return "excluded", "overlapping_target", deadline
            return name, None, deadline
    return "excluded", "outside_window", None


def build(events, observations, labels, sampling, clock, names):
    window, longest = sampling.window, max(label.horizon_days for label in labels.values())
    rows = []
    for entity, anchor in sorted({e[:2] for e in events if window.start <= e[1] <= window.end}):
        split, exclusion, deadline = split_of(entity, anchor, sampling, longest)
        row = {"entity": entity, "anchor": anchor, "split": split}
        if sampling.temporal_plan:
            row["exclusion"] = exclusion
        for key, label in labels.items():
            found = outcome(events, observations, entity, anchor, label, clock, deadline)
            columns = f"label:{key}", f"outcome_at:{key}", f"censored:{key}"
            row.update(zip(columns, found, strict=True))
        rows.append(row | features(events, entity, anchor, names))
    return rows


def latest(pairs, cutoff):
    """The value of the last (time, value) at or before the cutoff."""
    return max((p for p in pairs if p[0] <= cutoff), key=lambda p: p[0], default=(None, None))[1]


def leads(score, grading, entities, events, outcome_times, cutoffs, budget):
    """`score(entity, cutoff)` is None where there is none. `outcome_times` are by entity."""
    first, first_counted = {}, {}
    for place, cutoff in enumerate(cutoffs):
        scores = {entity: score(entity, cutoff) for entity in entities}
        ranked = sorted((-value, entity) for entity, value in scores.items() if value is not None)
        for _, entity in ranked[:budget]:
            first.setdefault(entity, cutoff)
            stirred = any(cutoffs[place - 1] < e[1] <= cutoff for e in own(events, entity))
            if grading == "observation_time" or place == 0 or stirred:
                first_counted.setdefault(entity, cutoff)
    outcomes = positives(outcome_times, cutoffs)
    ahead = {e: at - first_counted[e] for e, at in outcomes.items() if e in first_counted}
    in_time = [lead / DAY for lead in ahead.values() if lead >= timedelta(0)]
    curve = []
    for days in range(1, 91):
        eligible = [entity for entity, at in outcomes.items() if at - cutoffs[0] >= days * DAY]
        hits = [entity for entity in eligible if entity in ahead and ahead[entity] >= days * DAY]
        curve.append((days, len(eligible), len(hits) / len(eligible) if eligible else None))
    return {
        "grading": grading,
        "median_lead_days": statistics.median(in_time) if in_time else None,
        "first_alert_in_silence": sum(
            entity in first and first[entity] != first_counted.get(entity) for entity in outcomes
        ),
        "distinct_alerted": len(first),
        "share_of_alerted_positive": (
            sum(entity in outcomes for entity in first) / len(first) if first else None
        ),
        "curve": curve,
    }


def positives(outcome_times, cutoffs):
    later = {e: [at for at in times if at > cutoffs[0]] for e, times in outcome_times.items()}
    return {entity: min(times) for entity, times in later.items() if times}


def positive_times(rows, label_id):
    found = {}
    for row in rows:
        if row[f"label:{label_id}"] == 1:
            found.setdefault(row["entity"], []).append(row[f"outcome_at:{label_id}"])
    return found


def later_rows(events, observations, labels, window_end, outcomes_as_of):
    """The full book's targets: every instant after the window, with its outcomes."""
    rows = []
    for entity, anchor in {event[:2] for event in events if event[1] > window_end}:
        row = {"entity": entity}
        for key, label in labels.items():
            found = outcome(events, observations, entity, anchor, label, outcomes_as_of)
            row[f"label:{key}"], row[f"outcome_at:{key}"], _ = found
        rows.append(row)
    return rows
