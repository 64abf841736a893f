"""Predictions as pages: the account, its chain as a drawing, and the neighbours side by side."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any

from markupsafe import Markup

from causalstory.cbr.features import Part, show
from causalstory.cbr.reasoning import Proposal, Reasoning
from causalstory.cbr.statements import Origin
from causalstory.cbr.wording import Premise
from causalstory.report import palette
from causalstory.report.diagram import Arrow, Box, draw
from causalstory.report.page import render

__all__ = ["prediction_fragment", "predictions_page"]

_MOST_IN_FULL = 60
_MOST_FEATURES_SHOWN = 10
_MOST_NEIGHBOURS_SHOWN = 7
_COLOURS = {
    Origin.ONTOLOGY: palette.INK,
    Origin.PERSON: palette.GREEN,
    Origin.LEARNED: palette.PURPLE,
}


def predictions_page(
    predictions: Sequence[Reasoning],
    ids: Sequence[str],
    recorded: Sequence[str | None] | None,
    **about: object,
) -> str:
    recorded = recorded or [None] * len(predictions)
    counts = dict(Counter(prediction.solution for prediction in predictions).most_common())
    shown = [
        _details(predictions[at]) | {"id": ids[at], "recorded": recorded[at]}
        for at in _worth_reading(predictions, recorded, counts)
    ]
    summary = [
        {
            "solution": solution,
            "count": count,
            "chains": sum(bool(p.chain) for p in predictions if p.solution == solution),
            "distant": sum(not p.is_close for p in predictions if p.solution == solution),
        }
        for solution, count in counts.items()
    ]
    return render("cases.html", n=len(predictions), summary=summary, cases=shown, **about)


def prediction_fragment(prediction: Reasoning) -> str:
    return render("cases_prediction.html", case=_details(prediction))


def _worth_reading(
    predictions: Sequence[Reasoning], recorded: Sequence[str | None], solutions: Iterable[str]
) -> list[int]:
    """From each solution in turn, its doubtful cases and longer chains first."""

    def interest(at: int) -> tuple[bool, int]:
        one = predictions[at]
        is_doubtful = not (one.is_close and one.chain) or recorded[at] not in (None, one.solution)
        return not is_doubtful, -one.proposals[0].chain_length

    ranked = sorted(range(len(predictions)), key=interest)
    queues = [[at for at in ranked if predictions[at].solution == s] for s in solutions]
    in_turn = [at for at in chain.from_iterable(zip_longest(*queues)) if at is not None]
    return sorted(in_turn[:_MOST_IN_FULL])


def _details(prediction: Reasoning) -> dict[str, Any]:
    neighbours = prediction.neighbours[:_MOST_NEIGHBOURS_SHOWN]
    weights = prediction.weights
    cited = {premise.condition.feature for step in prediction.chain for premise in step.premises}
    heaviest = sorted(weights, key=lambda name: -weights[name])
    features = [
        {
            "name": name,
            "range": prediction.schema.by_name[name].reference_range,
            "weight": weights[name],
            "own": _cell(prediction, name, prediction.problem.get(name)),
            "others": [
                _cell(prediction, name, n.case.problem.get(name)) | {"similarity": n.parts[name]}
                for n in neighbours
            ],
        }
        for rank, name in enumerate(heaviest)
        if rank < _MOST_FEATURES_SHOWN or name in cited
    ]
    return {
        "prediction": prediction,
        "picture": _picture(prediction, prediction.proposals[0]),
        "neighbours": neighbours,
        "features": features,
        "other_weight": 1 - sum(weights[str(feature["name"])] for feature in features),
        "n_other_features": len(weights) - len(features),
    }


def _cell(prediction: Reasoning, name: str, value: Any) -> dict[str, Any]:
    level = prediction.schema.by_name[name].level(value)
    return {"text": "–" if value is None else show(value), "level": level}


def _picture(prediction: Reasoning, proposal: Proposal) -> Markup | None:
    """Premises that only act together meet in an "and" box."""
    if not proposal.chain:
        return None
    boxes = {
        "solution": Box("solution", proposal.solution, palette.PALE_BLUE, palette.BLUE, bold=True)
    }

    def box(premise: Premise) -> str:
        name = repr(premise.condition)
        is_history = prediction.schema.by_name[premise.condition.feature].part is Part.HISTORY
        label = f"{premise.words}\n{premise.evidence.replace('reference ', '')}"
        boxes[name] = Box(name, label, palette.PALE_AMBER if is_history else palette.PALE_GREY)
        return name

    arrows = []
    for number, step in enumerate(proposal.chain):
        origin = step.statement.origin
        colour = _COLOURS[origin]
        style: Any = "dashed" if origin is Origin.LEARNED else "solid"
        source, *others = map(box, step.premises)
        if others:
            joint = f"and {number}"
            boxes[joint] = Box(joint, "and", "#ffffff")
            arrows += [
                Arrow(p, joint, at_target="tail", colour=colour, style=style)
                for p in (source, *others)
            ]
            source = joint
        target = box(step.outcome) if step.outcome else "solution"
        label = f"{step.statement.relation}\n({origin})"
        arrows.append(Arrow(source, target, label=label, colour=colour, style=style))
    return draw(boxes.values(), arrows, f"The chain that leads to {proposal.solution}")
