"""What OWL's class expressions say of a whole class, with no reasoner.

"A is a subclass of (causes some B)" is a claim, and so is each part of an intersection, or the
complement of a restriction. A cardinality of none denies the claim. Unions, upper bounds and `only`
restrictions claim nothing of every member.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import pyoxigraph as ox

from causalstory.kg.namespaces import PREFIXES

__all__ = ["implied_relations", "is_denied_by_cardinality", "key_of"]

# The objects of a document, by the key of their subject and the IRI of their property.
_Values = Mapping[tuple[str, str], Sequence[object]]

_OWL, _RDF, _RDFS = (PREFIXES[prefix] for prefix in ("owl", "rdf", "rdfs"))
_SUBCLASS = f"{_RDFS}subClassOf"
_DEFINING = (_SUBCLASS, f"{_OWL}equivalentClass", f"{_OWL}intersectionOf")
_TO_PARTS = (f"{_OWL}intersectionOf", f"{_RDF}first", f"{_RDF}rest")


def key_of(term: object) -> str:
    return term.value if isinstance(term, ox.NamedNode | ox.Literal) else str(term)


def is_denied_by_cardinality(least: str | None, most: str | None) -> bool | None:
    """None where the bounds allow both some and none."""
    if re.fullmatch(r"\+?0+", (most or "").strip()):
        return True
    return False if re.fullmatch(r"\+?0*[1-9]\d*", (least or "").strip()) else None


def implied_relations(values: _Values) -> list[tuple[str, str, str, bool]]:
    """(Class, property, class, negated), from the expressions that define each named class."""
    return sorted(
        {
            (subject, *relation)
            for (subject, link), expressions in values.items()
            if link in _DEFINING and not subject.startswith("_:")
            for expression in expressions
            if isinstance(expression, ox.BlankNode)
            for relation in _relations(values, key_of(expression))
        }
    )


def _relations(values: _Values, expression: str) -> Iterator[tuple[str, str, bool]]:
    parts, seen = [expression], {expression}
    for part in parts:
        yield from _restrictions(values, part)
        for denied in values.get((part, f"{_OWL}complementOf"), ()):
            yield from _restrictions(values, key_of(denied), opposite=True)
        yield from ((_SUBCLASS, member, False) for member in _named(values, part, f"{_RDF}first"))
        for inner in (each for link in _TO_PARTS for each in values.get((part, link), ())):
            if isinstance(inner, ox.BlankNode) and key_of(inner) not in seen:
                seen.add(key_of(inner))
                parts.append(key_of(inner))


def _restrictions(
    values: _Values, node: str, *, opposite: bool = False
) -> Iterator[tuple[str, str, bool]]:
    """A concept may be an individual or a class, and the claim is the same."""
    targets = [
        (target, False)
        for link in ("someValuesFrom", "hasValue")
        for target in _named(values, node, _OWL + link)
    ]
    targets += [
        (target, True)
        for only in values.get((node, f"{_OWL}allValuesFrom"), ())
        for target in _named(values, key_of(only), f"{_OWL}complementOf")
    ]
    exact, least, most = (
        next(map(key_of, values.get((node, f"{_OWL}{bound}ualifiedCardinality"), ())), None)
        for bound in ("q", "minQ", "maxQ")
    )
    negated = is_denied_by_cardinality(exact or least, exact or most)
    # "Not at least two" leaves open whether there is one.
    if negated is not None and (negated or not opposite or least == "1"):
        targets += [(target, negated) for target in _named(values, node, f"{_OWL}onClass")]
    for relation in _named(values, node, f"{_OWL}onProperty"):
        yield from ((relation, target, denied != opposite) for target, denied in targets)


def _named(values: _Values, node: str, link: str) -> list[str]:
    return [each.value for each in values.get((node, link), ()) if isinstance(each, ox.NamedNode)]
