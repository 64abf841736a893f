"""Reuse: the neighbours vote, their statements are united, and each solution gets an account."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from causalstory.cbr.case import Case
from causalstory.cbr.features import Part, Problem
from causalstory.cbr.prediction import Prediction
from causalstory.cbr.reasoning import Citation, Neighbour, Proposal
from causalstory.cbr.retrieval import Matches, vote_weights
from causalstory.cbr.statements import Origin, Statement
from causalstory.cbr.theory import Theory, history_roots
from causalstory.cbr.wording import Step, phrase, premise_of, step_of
from causalstory.wording import listed

__all__ = ["reuse"]


def reuse(
    problem: Problem,
    cases: Sequence[Case],
    matches: Matches,
    theory: Theory,
    negatives: Collection[str],
) -> Prediction:
    """Predict from the retrieved cases. `negatives` are the solutions that mean "nothing found"."""
    names = list(theory.schema.by_name)
    confirmed = next((case for case in cases if case.history and case.problem == problem), None)
    shares = (
        [float(c is confirmed) for c in cases] if confirmed else vote_weights(matches.distances)
    )
    neighbours = tuple(
        Neighbour(case, 1 - float(distance), dict(zip(names, parts, strict=True)), float(share))
        for case, distance, parts, share in zip(
            cases, matches.distances, matches.similarities.tolist(), shares, strict=True
        )
    )
    voters: dict[str, list[Neighbour]] = defaultdict(list)
    for neighbour in neighbours:
        voters[neighbour.case.solution].append(neighbour)
    proposals = [_proposal(problem, solution, group, theory) for solution, group in voters.items()]
    proposals.sort(key=lambda proposal: -proposal.share)
    proposals += _unvoted_rivals(problem, proposals, theory, negatives)
    is_negative = proposals[0].solution in negatives
    return Prediction(
        problem=problem,
        proposals=tuple(proposals),
        neighbours=neighbours,
        weights=dict(zip(names, matches.weights.tolist(), strict=True)),
        excluded=_excluded(problem, proposals, theory) if is_negative else (),
        cautions=() if confirmed or proposals[0].is_stated else _doubts(problem, proposals, theory),
        is_close=True,
        confirmed_by=confirmed.id if confirmed else None,
        schema=theory.schema,
    )


def _proposal(
    problem: Problem, solution: str, voters: Sequence[Neighbour], theory: Theory
) -> Proposal:
    schema = theory.schema
    shares: dict[Statement, float] = defaultdict(float)
    for voter in voters:
        for statement in voter.case.statements:
            shares[statement] += voter.share
    withdrawn = {s for voter in voters for s in voter.case.review.withdrawn if not shares.get(s)}
    theory = theory.amended([s for voter in voters for s in voter.case.review.added], withdrawn)
    chain = theory.chain(problem, solution, shares)
    is_stated = all(statement.origin is not Origin.LEARNED for statement in chain)
    roots = history_roots(chain, schema) if is_stated else []

    def holds(statement: Statement) -> bool:
        has_effect = bool(statement.finding) or statement.effect.holds(problem, schema)
        return has_effect and statement.applies(problem, schema)

    cited = sorted(shares.items(), key=lambda pair: -pair[1])
    return Proposal(
        solution=solution,
        share=sum(voter.share for voter in voters),
        voters=tuple(voter.case.id for voter in voters),
        statements=tuple(Citation(s, share, holds(s)) for s, share in cited),
        chain=tuple(step_of(statement, problem, schema) for statement in chain),
        roots=tuple(premise_of(root, problem, schema) for root in roots),
        against=tuple(step_of(s, problem, schema) for s in theory.against(problem, solution)[:1]),
    )


def _unvoted_rivals(
    problem: Problem, proposals: Sequence[Proposal], theory: Theory, negatives: Collection[str]
) -> list[Proposal]:
    """Solutions that no neighbour has, but to which stated knowledge points, for new reasons."""
    solutions = {proposal.solution for proposal in proposals} | set(negatives)
    reasons = [set(p.chain[-1].statement.premises) for p in proposals if p.chain]
    rivals = []
    for statement in theory.statements:
        solution = str(statement.effect.state)
        if (
            statement.finding
            and statement.origin is not Origin.LEARNED
            and solution not in solutions
            and statement.applies(problem, theory.schema)
            and not theory.against(problem, solution)
            and not any(set(statement.premises) <= reason for reason in reasons)
        ):
            solutions.add(solution)
            rival = _proposal(problem, solution, (), theory)
            if rival.is_stated and set(rival.chain[-1].statement.premises) not in reasons:
                reasons.append(set(rival.chain[-1].statement.premises))
                rivals.append(rival)
    return rivals


def _excluded(problem: Problem, proposals: Sequence[Proposal], theory: Theory) -> tuple[Step, ...]:
    """One sentence for each reason, naming all the solutions that it speaks against."""
    proposed = {proposal.solution for proposal in proposals}
    others = dict.fromkeys(str(s.effect.state) for s in theory.statements if s.finding)
    by_reason: dict[object, list[Statement]] = defaultdict(list)
    for solution in others:
        if solution not in proposed and (against := theory.against(problem, solution)):
            by_reason[against[0].premises, against[0].origin].append(against[0])
    steps = []
    for statements in by_reason.values():
        findings = listed(dict.fromkeys(s.finding for s in statements))
        steps.append(step_of(replace(statements[0], finding=findings), problem, theory.schema))
    return tuple(steps)


def _doubts(problem: Problem, proposals: Sequence[Proposal], theory: Theory) -> tuple[str, ...]:
    """For a winner with no stated support: the rivals that have some, or the tests it lacks."""
    winner = proposals[0]
    if stated := [rival.solution for rival in proposals if rival.is_stated]:
        return (phrase("overruled").format(rivals=listed(stated, last="or")),)
    wanted = {
        premise.feature
        for statement in theory.statements
        if statement.finding
        and statement.origin is not Origin.LEARNED
        and statement.effect.state == winner.solution
        for premise in statement.premises
    }
    missing = [
        feature.label
        for feature in theory.schema.features
        if feature.part is Part.TEST and feature.name in wanted and feature.name not in problem
    ]
    return (phrase("untested").format(tests=listed(missing)),) if missing else ()
