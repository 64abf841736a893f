"""One case as XML.

Its `<statements>` follow from its history and the model, and are written for the reader.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from causalstory.cbr.case import Case, Review, Revision
from causalstory.cbr.features import Schema, show
from causalstory.cbr.problems import read_problem
from causalstory.cbr.statements import SENTENCES, Condition, Origin, Statement
from causalstory.errors import InputError, LimitError
from causalstory.files.reading import open_binary

__all__ = ["MAX_CASE_BYTES", "XML_VERSION", "case_xml", "check_version", "neighbours", "read_case"]

XML_VERSION = 1
MAX_CASE_BYTES = 8 * 2**20

_CHILDREN = {
    "case": ("problem", "statements", "links", "history"),
    "problem": ("value",),
    "value": ("member",),
    "links": ("link",),
    "history": ("revision",),
    "revision": ("added", "removed"),
    "statement": ("cause", "effect", "strength"),
    **dict.fromkeys(("statements", "added", "removed"), ("statement",)),
}
# XML cannot hold most control characters, so these and the backslash are written as \uXXXX.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|\\(?=u)")


def case_xml(case: Case) -> bytes:
    element = _case_element(case)
    indent(element)
    return bytes(tostring(element, "utf-8", xml_declaration=True))


def neighbours(file: Path) -> set[str]:
    """The cases that were nearest at the export. A reviewed case's links may be older than that."""
    root = _root(file)
    links = root.iterfind("links/link") if root.find("history/revision") is None else ()
    return {name for link in links if (name := _optional(link, "case"))}


def _element(tag: str, children: Iterable[Element] = (), /, **attributes: object) -> Element:
    texts = {name: str(value) for name, value in attributes.items() if value is not None}
    element = Element(
        tag, {n: _UNWRITABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", t) for n, t in texts.items()}
    )
    element.extend(children)
    return element


def _case_element(case: Case) -> Element:
    values = [
        _element("value", [_element("member", name=m) for m in value], feature=name)
        if isinstance(value, tuple)
        else _element("value", feature=name, value=show(value))
        for name, value in case.problem.items()
    ]
    parts = [
        _element("problem", values),
        _statements_element("statements", case.statements),
        _element("links", [_element("link", case=link) for link in case.links]),
        _element("history", map(_revision_element, case.history)),
    ]
    return _element("case", parts, version=XML_VERSION, id=case.id, solution=case.solution)


def _revision_element(revision: Revision) -> Element:
    return _element(
        "revision",
        [
            _statements_element("added", revision.added),
            _statements_element("removed", revision.removed),
        ],
        time=revision.time,
        author=revision.author,
        solution=revision.solution,
        earlier_solution=revision.earlier_solution,
        note=revision.note,
    )


def _statements_element(tag: str, statements: Sequence[Statement]) -> Element:
    def element(statement: Statement) -> Element:
        parts = [_element("cause", **vars(premise)) for premise in statement.premises]
        parts.append(_element("effect", **vars(statement.effect)))
        if statement.strength:
            parts.append(_element("strength", **vars(statement.strength)))
        return _element("statement", parts, relation=statement.relation, origin=statement.origin)

    return _element(tag, map(element, statements))


def read_case(file: Path, schema: Schema) -> Case:
    root = _root(file)
    try:
        return _case(root, schema)
    except (ValueError, LookupError) as error:
        raise InputError(f"Cannot read {file.name} as a case: {error}") from error


def _root(file: Path) -> Element:
    with open_binary(file) as stream:
        content = stream.read(MAX_CASE_BYTES + 1)
    if len(content) > MAX_CASE_BYTES:
        raise LimitError(f"{file.name} is larger than a case may be: {MAX_CASE_BYTES >> 20} MB.")
    try:
        return fromstring(content)
    except DefusedXmlException as error:
        raise InputError(f"{file.name} declares XML entities, which are not read.") from error
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"Cannot read {file.name} as a case: {error}") from error


def check_version(version: str, what: str, newest: int = XML_VERSION) -> None:
    if version not in map(str, range(1, newest + 1)):
        raise InputError(f"{what} has format {version}; this version reads up to format {newest}.")


def _optional(element: Element, name: str) -> str | None:
    text = element.get(name)
    return text and re.sub(r"\\u(00[0-7][0-9a-f]|fff[ef])", lambda m: chr(int(m[1], 16)), text)


def _required(element: Element, name: str) -> str:
    if text := _optional(element, name):
        return text
    raise InputError(f"<{element.tag}> has no {name}.")


def _case(root: Element, schema: Schema) -> Case:
    if root.tag != "case":
        raise InputError(f"it starts with <{root.tag}>, not <case>.")
    check_version(_required(root, "version"), "it")
    _check_tags(root)
    cells: dict[str, object] = {}
    for value in root.iterfind("problem/value"):
        if (name := _required(value, "feature")) in cells:
            raise InputError(f"it has two values for {name!r}.")
        cells[name] = [_required(member, "name") for member in value] or _required(value, "value")
    problem, notes = read_problem(cells, schema)
    if len(problem) < len(cells) and notes:
        raise InputError(" ".join(notes).replace(", and is treated as missing", ""))
    history = tuple(_revision(element, schema) for element in root.iterfind("history/revision"))
    # Until a case is reviewed, its links are whichever cases are nearest at the time.
    links = tuple(_required(link, "case") for link in root.iterfind("links/link") if history)
    review = Review(history, links)
    return Case(_required(root, "id"), problem, _required(root, "solution"), review=review)


def _check_tags(root: Element) -> None:
    """A misspelt or misplaced element would be passed over, and its content lost."""
    for parent in root.iter():
        for child in parent:
            if child.tag not in _CHILDREN.get(parent.tag, ()):
                raise InputError(f"<{child.tag}> does not belong in <{parent.tag}>.")


def _revision(element: Element, schema: Schema) -> Revision:
    return Revision(
        time=_required(element, "time"),
        author=_required(element, "author"),
        solution=_required(element, "solution"),
        earlier_solution=_optional(element, "earlier_solution"),
        added=tuple(_statement(s, schema) for s in element.iterfind("added/statement")),
        removed=tuple(_statement(s, schema) for s in element.iterfind("removed/statement")),
        note=_optional(element, "note") or "",
    )


def _statement(element: Element, schema: Schema) -> Statement:
    relation = _required(element, "relation")
    premises = tuple(_condition(cause, schema) for cause in element.iterfind("cause"))
    effects = [_condition(effect, schema) for effect in element.iterfind("effect")]
    is_caused_by_solution = any(premise.feature == schema.target for premise in premises)
    if (
        relation not in SENTENCES["relations"]
        or not premises
        or len(effects) != 1
        or is_caused_by_solution
    ):
        raise InputError("a <statement> needs a known relation, its causes and one effect.")
    finding = schema.finding(str(effects[0].state)) if effects[0].feature == schema.target else None
    return Statement(premises, relation, effects[0], Origin.PERSON, finding)


def _condition(element: Element, schema: Schema) -> Condition:
    name = _required(element, "feature")
    if name == schema.target:
        return Condition(name, _required(element, "state"))
    above, up_to = (float(t) if (t := element.get(end)) else None for end in ("above", "up_to"))
    return Condition(schema.feature(name).name, _optional(element, "state"), above, up_to)
