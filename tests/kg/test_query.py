import socket

import pandas as pd
import pyoxigraph as ox
import pytest
from rdflib import URIRef

from causalstory.errors import InputError, LimitError
from causalstory.kg import dataset
from causalstory.kg.graph import KnowledgeGraph
from causalstory.kg.guard import check_query
from causalstory.kg.namespaces import PREFIXES
from causalstory.kg.patterns import shipped_patterns
from causalstory.kg.sparql import rehearse
from causalstory.kg.turtle import HEADER, PROPERTIES, claim_iri, claim_text
from tests.kg.helpers import claim_frame, graph_of, supports, warnings_in, written

AWKWARD = ["<script>", "=cmd()", '"} DROP', "a -> b", "back\\slash", "under_score%20", "NA"]
RDF_XML = """<?xml version="1.0"?>{doctype}
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
  xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#" xmlns:owl="http://www.w3.org/2002/07/owl#">
{body}</rdf:RDF>"""


@pytest.fixture
def listener():
    """The address of a socket of our own. The test fails if anything connects to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_select_ask_and_construct():
    knowledge = graph_of("a,CAUSES,e,3; b,CAUSES,e; b,NEG_CAUSES,e,2")
    rows = knowledge.query(
        "SELECT ?name ?support ?stands { ?c cs:subject ?s ; cs:support ?support ."
        " ?s rdfs:label ?name OPTIONAL { ?s cs:causes ?e BIND (true AS ?stands) } } ORDER BY ?name"
    )
    assert rows.to_csv(index=False).split() == ["name,support,stands", "a,3,True", "b,1,"]
    assert knowledge.query("ASK { concept:b cs:causes concept:e }")["answer"].tolist() == [False]
    built = knowledge.query("CONSTRUCT WHERE { ?s cs:causes ?o }")
    assert built["subject"].tolist() == ["urn:causalstory:concept:a"]
    assert list(knowledge.query("SELECT ?x { ?x cs:treats ?y }")) == ["x"]


def test_the_vocabulary_declares_every_predicate():
    declared = KnowledgeGraph().query(
        "SELECT ?p { ?p a owl:ObjectProperty ; rdfs:subPropertyOf ?b }"
    )
    assert {PREFIXES["cs"] + name for name in PROPERTIES.values()} <= set(declared["p"])


def test_a_large_graph_is_queried_through_a_cache_that_can_be_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "_MOST_ROWS_WITHOUT_CACHE", 0)
    monkeypatch.setattr(dataset, "_ROWS_PER_PART", 1)
    claims = written(
        tmp_path, "c.csv", claim_frame("a,CAUSES,b,2; b,CAUSES,c,3").to_csv(index=False)
    )
    KnowledgeGraph.add_to_store(tmp_path / "store", claims)
    for attempt in range(2):
        total = (
            KnowledgeGraph()
            .load(tmp_path / "store")
            .query("SELECT (SUM(?n) AS ?t) { ?c cs:support ?n }")
        )
        assert total["t"].tolist() == [5]
        (tmp_path / "store" / "cache").rename(tmp_path / f"taken-{attempt}")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        "ASK { FILTER EXISTS { sErViCe SILENT <URL> { ?s ?p ?o } } }",
        "ASK { # a comment that ends in a bare return\rSERVICE <URL> { ?s ?p ?o } }",
        "PREFIX : <URL> ASK { SERVICE:x { ?s ?p ?o } }",
        "ASK { \\u0053ERVICE <URL> { ?s ?p ?o } }",
        "SELECT * FROM <URL> { ?s ?p ?o }",
        "SELECT * FROM NAMED <URL> { ?s ?p ?o }",
        "LOAD <URL>",
        "INSERT DATA { <URL> <URL> <URL> }",
        "DROP ALL",
    ],
)
def test_a_query_cannot_write_or_reach_out(query, listener):
    with pytest.raises(InputError):
        graph_of("a,CAUSES,b").query(query.replace("URL", listener), seconds=20)


def test_the_guard_names_the_cause_and_allows_the_words_as_text():
    with pytest.raises(InputError, match="LOAD is not allowed"):
        check_query("LOAD <urn:x>")
    with pytest.raises(InputError, match="not valid SPARQL"):
        check_query("SELECT ?from { 'service'")
    check_query('SELECT ?from { ?from cs:service "SERVICE <urn:x> {}" } # LOAD FROM')


def test_limits_of_time_rows_and_nesting():
    knowledge = graph_of("a,CAUSES,b")
    with pytest.raises(LimitError, match=r"limit of 0\.5 seconds"):
        knowledge.query(
            "SELECT (COUNT(*) AS ?n) { ?a ?b ?c. ?d ?e ?f. ?g ?h ?i. ?j ?k ?l. ?m ?o ?p }",
            seconds=0.5,
        )
    with pytest.raises(LimitError, match="more than 5 rows"):
        knowledge.query("SELECT * { ?s ?p ?o }", max_rows=5)
    with pytest.raises(LimitError, match="nests more than"):
        check_query("ASK " + "{" * 5000 + "}" * 5000)


def test_a_loaded_file_opens_nothing_else(tmp_path, listener):
    context = f'{{"@context": "{listener}", "@id": "urn:a", "name": "a"}}'
    with pytest.raises(InputError, match="remote JSON-LD context"):
        KnowledgeGraph().load(written(tmp_path, "a.jsonld", context))
    importing = f"""<owl:Ontology rdf:about="urn:o">
        <owl:imports rdf:resource="{listener}"/></owl:Ontology>
        <owl:Class rdf:about="urn:o#a"><rdfs:subClassOf><owl:Restriction>
        <owl:onProperty rdf:resource="urn:o#causes"/><owl:someValuesFrom rdf:resource="urn:o#b"/>
        </owl:Restriction></rdfs:subClassOf></owl:Class>"""
    ontology = written(tmp_path, "a.owl", RDF_XML.format(doctype="", body=importing))
    assert list(supports(KnowledgeGraph().load(ontology))) == [("a", "CAUSES", "b")]


def test_xml_entities_are_refused_unless_they_abbreviate_a_namespace(tmp_path):
    def load(declarations):
        body = '<owl:Class rdf:about="&e;fever"/>'
        text = RDF_XML.format(doctype=f"<!DOCTYPE rdf:RDF [{declarations}]>", body=body)
        return KnowledgeGraph().load(written(tmp_path, "a.owl", text))

    secret = written(tmp_path, "secret.txt", "secret")
    for declarations in (
        f'<!ENTITY e SYSTEM "{secret.as_uri()}">',
        '<!ENTITY a "urn:a"><!ENTITY e "urn:&a;&a;&a;">',
        '<!ENTITY e "urn:a"><!ENTITY e "urn:&e;&e;">',
    ):
        with pytest.raises(InputError, match="XML entity"):
            load(declarations)
    assert load('<!ENTITY e "http://example.org/o#">').resolve("fever") is not None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("deep.ttl", "<urn:a> <urn:b> " + "[ <urn:b> " * 999 + "1" + " ]" * 999 + " ."),
        ("deep.jsonld", "[" * 9999 + "]" * 9999),
        ("deep.rdf", RDF_XML.format(doctype="", body="<a>" * 999 + "</a>" * 999)),
    ],
    ids=["turtle", "json-ld", "xml"],
)
def test_deep_nesting_is_refused(tmp_path, name, text):
    with pytest.raises(LimitError, match="nests more than"):
        KnowledgeGraph().load(written(tmp_path, name, text))


@pytest.mark.parametrize("suffix", ["ttl", "nt", "rdf", "jsonld"])
def test_an_export_loads_back_unchanged_whatever_the_names(tmp_path, suffix):
    frame = pd.DataFrame({"subject": AWKWARD, "predicate": "CAUSES", "object": "e", "count": 3})
    quoted = frame.assign(count=1, pmid="7", year=1999, sentence='It "did"\nnot.', negated=True)
    knowledge = KnowledgeGraph().add_claims(frame, source="a").add_claims(quoted, source="b")
    exported = knowledge.export(tmp_path / f"all.{suffix}")
    assert set(KnowledgeGraph().load(exported).claims()) == set(knowledge.claims())
    assert supports(knowledge.copy().load(exported)) == {
        (name, "CAUSES", "e"): (3, 1) for name in AWKWARD
    }
    assert {each.name for each in knowledge.story("d", "e").candidates} == set(AWKWARD)


def test_a_saved_assessment_is_queryable_and_doubles_nothing(tmp_path):
    knowledge = graph_of("d,TREATS,a,4")
    (claim,) = knowledge.claims()
    cited = f"cs:result cs:restsOn <{claim_iri(claim)}> ."
    (tmp_path / "story.ttl").write_text(HEADER + claim_text(claim) + cited)
    for graph in (KnowledgeGraph(), knowledge):
        rows = graph.load(tmp_path).query("SELECT ?n { ?result cs:restsOn/cs:support ?n }")
        assert rows["n"].tolist() == [4]
    assert (
        URIRef(claim_iri(claim)),
        URIRef(PREFIXES["cs"] + "object"),
        None,
    ) in knowledge.to_rdflib()


def test_a_term_that_can_match_nothing_is_pointed_out(caplog):
    knowledge = graph_of("Sepsis,CAUSES,kidney injury")
    knowledge.query('ASK { concept:Sepsis cs:causes concept:kidney_injury. ?x ?y "cs:no" } # cs:no')
    assert warnings_in(caplog) == []
    knowledge.query("ASK { concept:sepsis cs:cause concept:gout }")
    assert warnings_in(caplog) == [
        "There is no cs:cause. Did you mean cs:causes?",
        "The graph has concept:sepsis as concept:Sepsis.",
        "There is no concept:gout in the graph.",
    ]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            "SELECT ?from {\n?from cs:isA ?y\n?y cs:isA ?z }",
            r"before line 3, .* \?from cs:isA \?y \?y",
        ),
        ("ASK { ?x ex:causes ?y }", "a prefix is not declared"),
        ("SELECT ?x ?y { ?x cs:isA ?y } GROUP BY ?x", "neither grouped by nor aggregated"),
    ],
)
def test_a_syntax_error_is_shown_in_its_place(query, message):
    with pytest.raises(InputError, match=message):
        check_query(query)


def test_every_kind_of_term_comes_back_as_oxigraph_writes_it():
    query = r"""SELECT ?x { VALUES ?x {
        "" "a\tb\n\"é" 1.5 1e0 "x"@en-GB false UNDEF <urn:a%20b> <<( <urn:a> <urn:b> 1 )>> } }"""
    direct = ox.Store().query(query).serialize(format=ox.QueryResultsFormat.JSON)
    assert rehearse(query).content == direct


def test_a_control_character_leaves_xml_well_formed(tmp_path):
    knowledge = KnowledgeGraph().add_claims(claim_frame("a,CAUSES,b").assign(sentence="A\x0bb."))
    (claim,) = KnowledgeGraph().load(knowledge.export(tmp_path / "all.rdf")).claims()
    assert claim.evidence[0].sentence == "A b."


def test_a_long_wait_is_announced_and_a_pattern_does_not_repeat_it(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(dataset, "_MOST_ROWS_WITHOUT_CACHE", 0)
    monkeypatch.setattr(dataset, "_MOST_ROWS_UNANNOUNCED", 0)
    claims = written(tmp_path, "c.csv", claim_frame("a,CAUSES,b").to_csv(index=False))
    KnowledgeGraph.add_to_store(tmp_path / "store", claims)
    knowledge = KnowledgeGraph().load(tmp_path / "store")
    cache = knowledge.dataset()
    pattern = written(tmp_path, "mine.rq", shipped_patterns()[0].text)
    assert knowledge.load(pattern).dataset() == cache
    (message,) = warnings_in(caplog)
    assert f"every claim, from 1 row of evidence. It is kept in {cache.parent}" in message
