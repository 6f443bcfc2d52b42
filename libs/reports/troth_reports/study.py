"""A study's progress in words. Nothing here is an estimate."""

from typing import Literal

from troth_contracts.studies import Study, StudyRecord, StudyUpdate
from troth_reports.formats.terminal import table
from troth_reports.formatting import timestamp


def outcome(study: StudyRecord) -> str:
    if study.overall is None:
        return study.status
    return f"{'confirmatory' if study.confirmatory else 'exploratory'} {study.overall.upper()}"


def study_text(study: Study) -> str:
    lines = [f"Study {study.name} ({study.study_id}): {outcome(study)}", _progress(study)]
    if study.looks:
        rows = [
            (it.look, f"{it.units:,}", f"{it.z_boundary:.4f}", it.decision) for it in study.looks
        ]
        lines += ["", table(["look", "rows", "z boundary", "decision"], rows)]
    if said := prospects(study):
        lines += ["", *said]
    return "\n".join(lines)


def prospects(study: Study) -> list[str]:
    """What it awaits and when that is expected, or why it ended with no verdict."""
    return [*_awaited(study), *_expected(study), *_ending(study), *_trust(study)]


def update_text(update: StudyUpdate, sent: Literal["predictions", "outcomes"]) -> str:
    why_left_out = (
        "Left out, since the study needs no more rows"
        if sent == "predictions"
        else "Left out, since they are not rows of the study"
    )
    counts = {
        "There already": update.repeated,
        why_left_out: update.left_out,
        "Too late to count, since their rows were closed": update.already_closed,
        "Rows closed": update.closed,
        "Batches endorsed": update.endorsed_batches,
    }
    said = [f"{'Sealed' if sent == 'predictions' else 'Added'} {update.added:,} rows of {sent}."]
    said += [f"{what}: {count:,}." for what, count in counts.items() if count]
    outlook = [*_awaited(update), *_expected(update), *_ending(update)]
    if update.overall:
        outlook = [f"The study has its verdict: {outcome(update)}."]
    return "\n".join([" ".join(said), _progress(update), *outlook])


def _progress(study: Study) -> str:
    return (
        f"Rows sealed: {study.rows:,} of {study.look_units[-1]:,}. Outcomes: "
        f"{sum(study.settled):,}. Looks taken: {len(study.looks)} of {len(study.look_units)}."
    )


def _awaited(study: Study) -> list[str]:
    look = f"Look {len(study.looks) + 1}"
    if study.awaiting == "verdict":
        return [f"Look {len(study.looks)} has ended the study, and its verdict is being drawn."]
    if study.awaiting == "look":
        return [f"{look} is being taken."]
    needs = {
        f"{study.predictions_awaited:,} more rows of predictions": study.predictions_awaited,
        f"{study.outcomes_awaited:,} outcomes of sealed rows": study.outcomes_awaited,
        "its rows to mature": study.awaiting == "maturity",
    }
    said = [f"{look} awaits {' and '.join(k for k, v in needs.items() if v)}."] * any(
        needs.values()
    )
    if study.awaiting == "outcomes":
        said.append("If they will never come, a steward can close them with --complete-through.")
    return said


def _expected(study: Study) -> list[str]:
    following, last = study.next_look_expected_at, study.last_look_expected_at
    if not (following and last):
        return []
    if study.awaiting in ("outcomes", "look"):
        said = [f"Its rows have been mature since {timestamp(following)}."]
    else:
        said = [f"It is expected at {timestamp(following)}."]
    if len(study.look_units) > len(study.looks) + 1:
        said.append(f"The last look, if it is needed, can come from {timestamp(last)}.")
    return said


def _ending(study: Study) -> list[str]:
    why = f" ({study.reason})" if study.reason else ""
    if study.status == "stopped":
        counts = "counts as a failed attempt" if study.failed_attempt else "is no attempt"
        return [f"It was stopped{why}, and {counts}."]
    if study.status == "failed" and study.report_id:
        again = f"troth evaluate {study.model_id} --protocol {study.protocol_id}"
        return [f"Its evaluation failed{why}. To launch it again: {again}"]
    if study.status == "failed":
        return [f"Look {study.looks_opened} could not be judged{why}. That is a failed attempt."]
    return []


def _trust(study: Study) -> list[str]:
    if not (study.artifact_digest and study.unendorsed_batches) or study.status == "stopped":
        return []
    return [
        f"No steward has sent {study.unendorsed_batches:,} of its batches of predictions, so a "
        "pass advances no rollout. If the comparators' columns are right, have a steward send the "
        "same rows with `troth study predict`."
    ]
