"""What the human marks say of the judge, as evidence."""

from troth_contracts.evidence import HumanMarks, JudgeBias
from troth_contracts.protocol import MODEL
from troth_judging.label_sample import LabelSample
from troth_judging.paired_analysis import PairedAnalysis


def human_marks(sample: LabelSample, seed: int) -> HumanMarks:
    judged, terms = PairedAnalysis(sample, seed).corrected, sample.terms
    scorers = [name for name in (MODEL, *terms.references) if isinstance(sample.alone(name), list)]
    if MODEL not in scorers or judged.estimate("mean", MODEL).reason == "too_few_units":
        return HumanMarks(units=judged.marked)

    def bias_of(scorer: str) -> JudgeBias:
        found = judged.bias(scorer)
        return JudgeBias(
            scorer=scorer,
            judge=judged.judges_mean(scorer),
            bias=found.difference or 0.0,
            ci=found.interval(terms.alpha_per_look),
            marks_worth=judged.marks_worth(MODEL, None if scorer == MODEL else scorer),
        )

    return HumanMarks(units=judged.marked, judge=tuple(map(bias_of, scorers)))
