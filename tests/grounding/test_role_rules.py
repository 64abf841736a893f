"""Each rule for conflicting roles has a conflict that it alone decides."""

import pytest

from causalstory.grounding.population import Dated
from causalstory.grounding.role_rules import RULES, Conflict, followed_the_event
from causalstory.grounding.thresholds import Thresholds
from causalstory.kg.claims import Claim


def conflict(later, earlier=None, dated=(), origin="literature", **facts):
    """From the support of the two claims."""
    claims = (
        Claim("a", "CAUSES", "b", later, origin=origin),
        earlier and Claim("b", "CAUSES", "a", earlier),
    )
    return Conflict(*claims, Dated(*dated), Thresholds(), **facts)


# With what the concept then follows, and whether it is tried both ways.
CASES = {
    ("rescue", "dated first"): (conflict(9, dated=(9, 0, 1)), None, False),
    ("rescue", "only recorded"): (conflict(9, origin="data"), None, True),
    ("rescue", "outweighed"): (conflict(2, 6), None, True),
    ("rescue", "contested"): (conflict(5, 2), "event", True),
    ("rescue", "long term"): (conflict(6, 2, is_long_term=True), "event", True),
    ("rescue", "plain"): (conflict(6, 2, dated=(8, 0, 2)), "event", False),
    ("consequence", "dated first"): (conflict(9, dated=(5, 0, 0)), None, False),
    ("consequence", "outweighed"): (conflict(2, 6), None, False),
    ("consequence", "leans earlier"): (conflict(3, 2, is_recorded_first=True), None, True),
    ("consequence", "contested"): (conflict(3, 2), "event", True),
    ("consequence", "recorded first"): (conflict(9, is_recorded_first=True), "event", True),
    ("consequence", "plain"): (conflict(9, dated=(4, 0, 0)), "event", False),
    ("mediator", "indication"): (conflict(9, 1, is_indication=True), None, False),
    ("mediator", "outweighed"): (conflict(2, 6), None, False),
    ("mediator", "contested"): (conflict(5, 2), None, True),
    ("mediator", "recorded first"): (conflict(9, is_recorded_first=True), "drug", True),
    ("mediator", "plain"): (conflict(9), "drug", False),
}


@pytest.mark.parametrize(
    ("role", "name"), sorted({*CASES, *((str(k), r.name) for k, v in RULES.items() for r in v)})
)
def test_a_rule_is_the_first_to_fit_its_conflict_and_changes_the_decision(role, name):
    found, *expected = CASES[role, name]
    first, *later = [rule for rule in RULES[role] if rule.fits(found)]
    assert (first.name, first.follows, first.both_ways) == (name, *expected)
    assert not later or [later[0].follows, later[0].both_ways] != expected


@pytest.mark.parametrize(("dated", "is_late"), [((4, 5), True), ((0, 4), False), ((6, 6), False)])
def test_what_mostly_starts_after_the_event_follows_it(dated, is_late):
    assert bool(followed_the_event(Dated(*dated), Thresholds())) == is_late
