"""A knowledge graph for rdflib."""

from rdflib import Graph

from causalstory.kg.dataset import turtle_parts
from causalstory.kg.index import Index
from causalstory.kg.namespaces import PREFIXES

__all__ = ["rdflib_graph"]


def rdflib_graph(index: Index) -> Graph:
    graph = Graph("Oxigraph", bind_namespaces="none")
    for prefix, iri in PREFIXES.items():
        graph.bind(prefix, iri)
    graph.parse(data="".join(turtle_parts(index)), format="ox-turtle")
    return graph
