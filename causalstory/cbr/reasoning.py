"""The reasoning behind a prediction: everything that its explanation is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from causalstory.cbr.case import Case
from causalstory.cbr.features import Problem, Schema
from causalstory.cbr.statements import Origin, Statement
from causalstory.cbr.theory import chain_length
from causalstory.cbr.wording import Premise, Step, narrate, phrase
from causalstory.wording import listed

__all__ = ["Citation", "Neighbour", "Proposal", "Reasoning"]


@dataclass(frozen=True)
class Neighbour:
    """`similarity` is the sum of `parts`, each times its feature's weight on the prediction."""

    case: Case
    similarity: float
    parts: Mapping[str, float] = field(repr=False)
    share: float


@dataclass(frozen=True)
class Citation:
    """A statement of the similar cases, their share of the vote, and whether it fits this case."""

    statement: Statement
    share: float
    holds: bool


@dataclass(frozen=True)
class Proposal:
    """One candidate solution and its account.

    statements: the union of its voters' statements.
    chain: the steps from root causes to it, all true of this case. Empty if there are none.
    roots: the facts of the case's history that a chain of stated knowledge starts from.
    against: what is true of this case and speaks against it.
    """

    solution: str
    share: float
    voters: tuple[str, ...]
    statements: tuple[Citation, ...]
    chain: tuple[Step, ...]
    roots: tuple[Premise, ...]
    against: tuple[Step, ...]

    @property
    def chain_length(self) -> int:
        return chain_length([step.statement for step in self.chain])

    @property
    def is_stated(self) -> bool:
        """Whether its chain ends in the ontology's or a person's statement."""
        return bool(self.chain) and self.chain[-1].statement.origin is not Origin.LEARNED

    @property
    def conclusion(self) -> str:
        if not self.chain:
            return phrase("unsupported").format(solution=self.solution)
        roots = listed([root.words for root in self.roots], last="or")
        return phrase("root").format(roots=roots) if roots else ""

    @property
    def account(self) -> str:
        return narrate([*self.chain, self.conclusion, *self.against])


@dataclass(frozen=True)
class Reasoning:
    """proposals: the winner, then its rivals.

    weights: what each feature weighed for this problem. They sum to one.
    excluded: for a negative result, what speaks against the other solutions.
    confirmed_by: the identical case whose reviewer settled the vote, if any.
    """

    problem: Problem
    proposals: tuple[Proposal, ...]
    neighbours: tuple[Neighbour, ...]
    weights: Mapping[str, float] = field(repr=False)
    excluded: tuple[Step, ...]
    cautions: tuple[str, ...]
    is_close: bool
    confirmed_by: str | None
    schema: Schema = field(repr=False)

    @property
    def solution(self) -> str:
        return self.proposals[0].solution

    @property
    def chain(self) -> tuple[Step, ...]:
        return self.proposals[0].chain

    @property
    def rivals(self) -> tuple[Proposal, ...]:
        return self.proposals[1:]

    @property
    def vote(self) -> str:
        winner = self.proposals[0]
        if self.confirmed_by:
            return phrase("confirmed").format(solution=winner.solution, case=self.confirmed_by)
        return phrase("vote").format(
            solution=winner.solution, share=f"{winner.share:.0%}", cases=", ".join(winner.voters)
        )

    @property
    def account(self) -> str:
        winner = self.proposals[0]
        return narrate([*winner.chain, winner.conclusion, *self.excluded, *winner.against])

    @cached_property
    def explanation(self) -> str:
        parts = [self.account, self.vote, *self.cautions]
        for rival in self.rivals:
            opening = phrase("rival").format(solution=rival.solution, share=f"{rival.share:.0%}")
            parts += [opening, rival.account]
        return " ".join(parts)

    def __str__(self) -> str:
        return f"{self.solution}. {self.explanation}"
