"""OWL/XML, which is not RDF, turned into triples.

owlready2 fetches `owl:imports` and imports the Python modules that an annotation names. So only
its parser is used, and it never loads a user's file as an ontology.
"""

import io
import warnings
from contextlib import redirect_stderr
from urllib.parse import urljoin
from xml.etree import ElementTree

import pyoxigraph as ox

from causalstory.errors import InputError
from causalstory.kg.namespaces import PREFIXES

# It announces on import whether its optional parser was compiled.
with redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
    import owlready2
    from owlready2 import owlxml_2_ntriples

__all__ = ["owl_xml_as_triples"]

_OWL = f"{{{PREFIXES['owl']}}}"


def owl_xml_as_triples(content: bytes, name: str, base: str) -> bytes:
    """A document that is known to be harmless, as N-Triples."""
    triples = []

    def node(value: str | int) -> ox.NamedNode | ox.BlankNode:
        is_blank = isinstance(value, int) or value.startswith("_:")
        return ox.BlankNode(f"b{str(value).strip('_:-')}") if is_blank else ox.NamedNode(str(value))

    def on_object(subject: str, predicate: str, target: str) -> None:
        triples.append(ox.Triple(node(subject), ox.NamedNode(predicate), node(target)))

    def on_data(subject: str, predicate: str, value: object, datatype: str) -> None:
        language = datatype[1:] if str(datatype).startswith("@") else None
        literal = ox.Literal(str(value), language=language or None)
        triples.append(ox.Triple(node(subject), ox.NamedNode(predicate), literal))

    try:
        owlxml_2_ntriples.parse(io.BytesIO(_spelt_out(content, base)), on_object, on_data)
    except (owlready2.OwlReadyOntologyParsingError, ValueError) as error:
        place = str(error).rpartition("???, ")[2].rstrip(".")
        cause = f" ({error.__cause__!r})" if error.__cause__ else ""
        raise InputError(
            f"Cannot read {name} as OWL/XML: {place}{cause}. Save it as RDF/XML or Turtle."
        ) from error
    return ox.serialize(triples, format=ox.RdfFormat.N_TRIPLES) or b""


def _spelt_out(content: bytes, base: str) -> bytes:
    """owlready2 needs an ontology's IRI and the standard prefixes, and ignores `xml:base`."""
    root = ElementTree.fromstring(content)
    stated = root.get("{http://www.w3.org/XML/1998/namespace}base") or root.get("ontologyIRI")
    base = (stated or base).partition("#")[0]
    root.set("ontologyIRI", root.get("ontologyIRI") or base)

    def absolute(iri: str) -> str:
        return base + iri if iri.startswith("#") else urljoin(base, iri)

    for element in root.iter():
        if ":" not in (iri := element.get("IRI", ":")):
            element.set("IRI", absolute(iri.strip()))
        if element.tag == f"{_OWL}IRI" and ":" not in (iri := (element.text or "").strip()):
            element.text = absolute(iri)
    standard = {"": f"{base}#"} | {each: PREFIXES[each] for each in ("owl", "rdf", "rdfs", "xsd")}
    for prefix, iri in standard.items():
        root.insert(0, ElementTree.Element(f"{_OWL}Prefix", name=prefix, IRI=iri))
    return bytes(ElementTree.tostring(root))
