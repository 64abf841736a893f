"""Parse an RDF or OWL file without opening anything else, and within limits of nesting."""

import re
from pathlib import Path
from urllib.parse import quote
from xml.parsers import expat

import pyoxigraph as ox

from causalstory.errors import InputError, LimitError
from causalstory.files.reading import plain_name, read_text
from causalstory.kg.guard import MAX_NESTING, check_nesting

__all__ = ["SUFFIXES", "read_triples"]

_TEXT_FORMATS = {
    ".ttl": ox.RdfFormat.TURTLE,
    ".turtle": ox.RdfFormat.TURTLE,
    ".n3": ox.RdfFormat.TURTLE,
    ".nt": ox.RdfFormat.N_TRIPLES,
    ".nq": ox.RdfFormat.N_QUADS,
    ".trig": ox.RdfFormat.TRIG,
    ".jsonld": ox.RdfFormat.JSON_LD,
    ".json": ox.RdfFormat.JSON_LD,
}
SUFFIXES = frozenset({*_TEXT_FORMATS, ".rdf", ".rdfs", ".xml", ".owl", ".owx"})

_XML_START = re.compile(r"\s*<(?:[?!]|[\w.-]+(?::[\w.-]+)?\s)")
# The text is decoded already, and Oxigraph reads only UTF-8.
_DECLARED_ENCODING = re.compile(
    r"""\A\s*(<\?xml[^>]*?)\sencoding=["'](?:utf-?(?:8|16)|iso-8859-1|windows-1252|us-ascii)["']""",
    re.IGNORECASE,
)
# Protégé abbreviates namespaces with entities. These cannot grow, nest or name a file.
_NAMESPACE = re.compile(r"(?:https?|urn):[^\s&%<>\"']{1,200}")


def read_triples(path: Path) -> list[ox.Triple]:
    """The distinct triples of a file, of which there is at least one."""
    suffix, text = plain_name(path).suffix, read_text(path)
    base = f"file:///{quote(path.name)}"
    try:
        if suffix not in _TEXT_FORMATS and _XML_START.match(text):
            undeclared = _DECLARED_ENCODING.sub(r"\1", text).encode()
            content, rdf_format = _from_xml(undeclared, path.name, base)
        else:
            check_nesting(text, path.name)
            content, rdf_format = text.encode(), _TEXT_FORMATS.get(suffix, ox.RdfFormat.TURTLE)
        # Oxigraph's parsers are given no way to fetch, so a remote JSON-LD context is an error.
        quads = ox.parse(content, rdf_format, base_iri=base, rename_blank_nodes=True)
        triples = list(dict.fromkeys(quad.triple for quad in quads))
    except InputError:
        raise
    except (SyntaxError, expat.ExpatError, LookupError, ValueError) as error:
        problem = " ".join(str(error).split())[:300]
        if "remote context" in problem:
            problem = "it has a remote JSON-LD context, and none is fetched. Put it in the file"
        raise InputError(f"Cannot read {path.name} as RDF: {problem}.") from error
    if not triples:
        hint = " JSON needs an @context." if rdf_format == ox.RdfFormat.JSON_LD else ""
        raise InputError(f"{path.name} holds no RDF triple.{hint}")
    return triples


def _from_xml(content: bytes, name: str, base: str) -> tuple[bytes, ox.RdfFormat]:
    if _checked_root(content, name).rpartition(":")[2] != "Ontology":
        return content, ox.RdfFormat.RDF_XML
    from causalstory.kg.importers.owl_xml import owl_xml_as_triples

    return owl_xml_as_triples(content, name, base), ox.RdfFormat.N_TRIPLES


def _checked_root(content: bytes, name: str) -> str:
    """The root element's name, once the whole document is known to be harmless."""
    open_elements: list[str] = []
    roots: list[str] = []

    def start(element: str, _: dict) -> None:
        if not roots:
            roots.append(element)
        open_elements.append(element)
        if len(open_elements) > MAX_NESTING:
            raise LimitError(f"{name} nests more than {MAX_NESTING} levels deep.")

    def declare(entity: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if is_parameter or not _NAMESPACE.fullmatch(value or ""):
            raise InputError(
                f"{name} declares the XML entity {entity!r}. Entities are not expanded, "
                "except those that abbreviate a namespace."
            )
        declared.append(entity)

    declared: list[str] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.EntityDeclHandler = declare
    parser.Parse(content, True)
    # Oxigraph would also act on a declaration that is commented out or repeated.
    if content.count(b"<!ENTITY") != len(declared):
        raise InputError(f"{name} has an XML entity in a comment, or declared twice. Remove it.")
    return roots[0]
