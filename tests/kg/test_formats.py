"""Each format means what its specification says."""

import csv
import io
import json

import pytest

from causalstory.concepts.identifiers import curie
from causalstory.errors import InputError
from causalstory.kg.graph import KnowledgeGraph
from tests.kg.helpers import supports, written

A_AND_B = "[Term]\nid: X:2\nname: b\n\n[Term]\nid: X:1\nname: a\n"
OWL = """@prefix : <urn:e#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
    @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
    @prefix xsd: <http://www.w3.org/2001/XMLSchema#> . :a a owl:Class . :b a owl:Class .\n"""
CAUSES, DENIED = {("a", "CAUSES", "b"): (1, 0)}, {("a", "CAUSES", "b"): (0, 1)}
SSSOM = "subject_id\tpredicate_id\tobject_id\tconfidence\n"


@pytest.fixture
def load(tmp_path):
    def load(**texts):
        files = (written(tmp_path, name.replace("_", "."), text) for name, text in texts.items())
        return KnowledgeGraph().load(*files)

    return load


@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        ('causes X:2 {cardinality="0"} ! b', DENIED),
        ('causes X:2{source="a, {b} ! c",maxCardinality="0"}!b', DENIED),
        ("causes X:2 {cardinality=0}", DENIED),
        ('causes X:2 {cardinality="2"}', CAUSES),
        ('causes X:2 {minCardinality="1", maxCardinality="3"}', CAUSES),
        ('causes X:2 {all_only="true", all_some="true"}', CAUSES),
        ('causes X:2 ! {cardinality="0"}', CAUSES),
        ("causes \\\n  X:2", CAUSES),
        ('causes X:2 {minCardinality="0"}', {}),
        ('causes X:2 {maxCardinality="1"}', {}),
        ('causes X:2 {all_only="true"}', {}),
        ('causes X:2 {gci_relation="part_of", gci_filler="NCBITaxon:7955"}', {}),
        ('r X:2\n[Typedef] ! ours\nid: r\nxref: RO:0003303 "causes condition"', CAUSES),
        ("r X:2\n[Typedef]\nid: r\nis_a: s\n[Typedef]\nid: s\nname: causes", CAUSES),
        ("r X:2\n[Typedef]\nid: r\n[Typedef]\nid: s\nname: caused by\ninverse_of: r", CAUSES),
        ("RO:0002411 X:2", {("a", "AFFECTS", "b"): (1, 0)}),
        ("causes X:2\n[Term]\nid: X:2\nis_obsolete: true! gone", {}),
    ],
)
def test_obo_relationships(load, clause, expected):
    assert supports(load(x_obo=f"{A_AND_B}relationship: {clause}\n")) == expected


def test_obo_frames_with_one_id_are_one_and_escapes_are_undone(load):
    text = r"""synonymtypedef: ABBR "abbreviation" EXACT
        [Term] ! first
        id: X:1 ! a comment
        name: acute\Wkidney\ninjury {source="me"} ! a comment
        ! a line of comment

        synonym: "failure ! {acute}" EXACT [] {source="me"}
        [Term]
        id: X:1
        synonym: "AKI" ABBR []
        synonym: "nephropathy" BROAD ABBR []
        exact_synonym: "ARF" []
        equivalent_to: MESH:D1
        [Term]
        id: X:2
        name: 2-{[3-oxo]amino}acid 5" long\! {beta}
    """
    knowledge = load(x_obo=text)
    found = knowledge.resolve("MESH:D1")
    assert found.name == "acute kidney injury"
    assert set(found.synonyms) == {"failure ! {acute}", "AKI", "ARF"}
    assert knowledge.resolve("X:2").name == '2-{[3-oxo]amino}acid 5" long! {beta}'


def test_an_obo_header_says_what_prefixes_and_cross_references_mean(load):
    header = "idspace: dis http://purl.obolibrary.org/obo/DOID_\ntreat-xrefs-as-is_a: MESH\n"
    header += "treat-xrefs-as-equivalent: ICD10CM\ntreat-xrefs-as-has-subclass: Y\n"
    term = "[Term]\nid: dis:4\nname: a\nxref: MESH:D1\nxref: ICD10CM:A00\nxref: Y:1\n"
    knowledge = load(x_obo=header + term)
    assert knowledge.resolve("a").identifiers == ("DOID:4", "ICD10CM:A00")
    assert set(supports(knowledge)) == {("a", "ISA", "MESH:D1"), ("Y:1", "ISA", "a")}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("owl:onClass :b ; owl:qualifiedCardinality 0", DENIED),
        ("owl:onClass :b ; owl:maxQualifiedCardinality 0", DENIED),
        ("owl:allValuesFrom [ owl:complementOf :b ]", DENIED),
        ("owl:onClass :b ; owl:minQualifiedCardinality 2", CAUSES),
        ("owl:onClass :b ; owl:maxQualifiedCardinality 1", {}),
    ],
)
def test_owl_cardinalities(load, expression, expected):
    text = f"{OWL}:a rdfs:subClassOf [ owl:onProperty :causes ; {expression} ] ."
    assert supports(load(x_ttl=text)) == expected


@pytest.mark.parametrize(
    ("triples", "expected"),
    [
        (':a :causes :b . :b owl:deprecated "1"^^xsd:boolean', {}),
        (':a :causes :b . :a owl:deprecated "1"', {}),
        (":a :causes :b . :b a owl:DeprecatedClass", {}),
        (':a :causes :b . :b owl:deprecated "0"^^xsd:boolean', CAUSES),
        (":b :p :a . :p owl:inverseOf :q . :q rdfs:subPropertyOf :causes", CAUSES),
        (
            "[] a owl:NegativePropertyAssertion ; owl:sourceIndividual :a ;"
            "owl:assertionProperty :causes ; owl:targetIndividual :b",
            DENIED,
        ),
    ],
)
def test_owl_deprecation_and_properties(load, triples, expected):
    assert supports(load(x_ttl=f"{OWL}{triples} .")) == expected


@pytest.mark.parametrize("root", ["", 'xml:base="http://example.org/o"', 'ontologyIRI="urn:o"'])
def test_owl_xml_needs_no_iri(load, root):
    text = f"""<Ontology xmlns="http://www.w3.org/2002/07/owl#" {root}>
        <SubClassOf><Class IRI="#x1"/><ObjectSomeValuesFrom>
        <ObjectProperty IRI="#causes"/><Class IRI="#b"/></ObjectSomeValuesFrom></SubClassOf>
        <AnnotationAssertion><AnnotationProperty abbreviatedIRI="rdfs:label"/>
        <IRI>#x1</IRI><Literal>a</Literal></AnnotationAssertion></Ontology>"""
    assert supports(load(x_owl=text)) == CAUSES


def edge_table(predicate, **more):
    edge = {"subject": "CHEBI:1", "predicate": f"biolink:{predicate}", "object": "MONDO:2", **more}
    return "\t".join(edge) + "\n" + "\t".join(edge.values()) + "\n"


@pytest.mark.parametrize(
    ("predicate", "columns", "expected"),
    [
        ("has_adverse_event", {}, "CHEBI:1 is associated with MONDO:2"),
        ("adverse_event_of", {}, "MONDO:2 is associated with CHEBI:1"),
        ("has_side_effect", {}, "CHEBI:1 causes MONDO:2"),
        ("is_side_effect_of", {}, "MONDO:2 causes CHEBI:1"),
        ("condition_promoted_by", {}, "MONDO:2 predisposes to CHEBI:1"),
        ("causes", {"object_direction": "decreased"}, "CHEBI:1 prevents MONDO:2"),
        ("causes", {"object_direction": "increased"}, "CHEBI:1 causes MONDO:2"),
        ("causes", {"subject_direction": "decreased"}, "CHEBI:1 prevents MONDO:2"),
        (
            "causes",
            {"subject_direction": "decreased", "object_direction": "decreased"},
            "CHEBI:1 causes MONDO:2",
        ),
        ("caused_by", {"subject_direction": "decreased"}, "MONDO:2 inhibits CHEBI:1"),
        ("regulates", {"object_direction": "downregulated"}, "CHEBI:1 inhibits MONDO:2"),
        ("regulates", {}, "CHEBI:1 affects MONDO:2"),
        ("treats", {"object_direction": "decreased"}, None),
    ],
)
def test_kgx_predicates_and_directions(load, predicate, columns, expected):
    qualifiers = {f"{name}_qualifier": value for name, value in columns.items()}
    claims = load(edges_tsv=edge_table(predicate, **qualifiers)).claims()
    assert [claim.sentence() for claim in claims] == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("aspect", "direction", "expected"),
    [
        ("activity", "decreased", "INHIBITS"),
        ("expression", "increased", "STIMULATES"),
        ("degradation", "increased", "INHIBITS"),
        ("phosphorylation", "decreased", "AFFECTS"),
        ("activity", "", "AFFECTS"),
    ],
)
def test_kgx_aspects_in_each_form(load, aspect, direction, expected):
    qualifiers = {"qualified_predicate": "biolink:causes", "object_aspect_qualifier": aspect}
    qualifiers["object_direction_qualifier"] = direction
    edge = {"subject": "CHEBI:1", "predicate": "biolink:affects", "object": "MONDO:2"}
    nested = [
        {"qualifier_type_id": f"biolink:{name}", "qualifier_value": value}
        for name, value in qualifiers.items()
    ]
    for form in (
        {"edges_tsv": edge_table("affects", **qualifiers)},
        {"edges_jsonl": json.dumps(edge | qualifiers)},
        {"graph_json": json.dumps({"nodes": [], "edges": [edge | {"qualifiers": nested}]})},
    ):
        assert list(supports(load(**form))) == [("CHEBI:1", expected, "MONDO:2")]


@pytest.mark.parametrize(
    ("predicate", "columns", "curated"),
    [
        ("causes", {}, True),
        ("causes", {"knowledge_level": "knowledge_assertion", "agent_type": "manual_agent"}, True),
        ("causes", {"knowledge_level": "observation", "agent_type": "manual_agent"}, False),
        ("causes", {"knowledge_level": "Prediction", "count": "3"}, False),
        ("causes", {"knowledge_level": "not_provided", "agent_type": "computational_model"}, False),
        ("causes", {"agent_type": "automated_agent"}, False),
        ("causes", {"primary_knowledge_source": "infores:semmeddb"}, False),
        ("causes", {"provided_by": "SemMedDB"}, False),
        ("causes", {"species_context_qualifier": "NCBITaxon:10090"}, False),
        ("treats_or_applied_or_studied_to_treat", {}, False),
    ],
)
def test_kgx_is_curated_only_where_it_is_asserted(load, predicate, columns, curated):
    (claim,) = load(edges_tsv=edge_table(predicate, **columns)).claims()
    assert claim.curated == curated


@pytest.mark.parametrize("code", ["X:{}", "own:node-{}", "https://example.org/kg/{}"])
def test_kgx_qualifiers_count_under_any_identifier(load, code):
    heading = "subject\tpredicate\tobject\tknowledge_level\tobject_direction_qualifier\n"
    row = f"{code.format('a')}\tbiolink:causes\t{code.format('b')}\tprediction\tdecreased\n"
    (claim,) = load(edges_tsv=heading + row).claims()
    assert (claim.predicate, claim.curated) == ("PREVENTS", False)


def test_kgx_sameness_merges_and_a_predicted_subclass_joins_no_hierarchy(load):
    assert load(edges_tsv=edge_table("same_as")).resolve("MONDO:2").id == "CHEBI:1"
    assert not load(edges_tsv=edge_table("subclass_of", knowledge_level="prediction")).claims()


@pytest.mark.parametrize("line", ["#{}", "# {}\t\t\t", '"#{}"\t\t\t'])
def test_sssom_codes_mean_what_the_curie_map_says(load, line):
    block = [
        *("curie_map:", "  dis: http://purl.obolibrary.org/obo/DOID_"),
        *("  own: 'urn:e#'", "  sct: http://snomed.info/id/", "license: CC0"),
    ]
    text = "".join(line.format(each) + "\n" for each in block) + SSSOM
    text += "dis:1\tskos:exactMatch\town:a\t0.9\nown:a\tskos:exactMatch\tsct:7\t\n"
    text += "dis:2\thttp://www.w3.org/2004/02/skos/core#exactMatch\town:b\t1\n"
    text += "dis:3\tskos:exactMatch\town:c\t0.1\n"
    terms = "".join(f"[Term]\nid: DOID:{n}\nname: term {n}\n" for n in (1, 2, 3))
    knowledge = load(x_obo=terms, m_tsv=text, x_ttl=f"{OWL}:a :causes :b , :c .")
    assert {claim.sentence() for claim in knowledge.claims()} == {
        "term 1 causes term 2",
        "term 1 causes c",
    }
    assert {knowledge.resolve(code).name for code in ("SNOMED:7", "own:a")} == {"term 1"}


@pytest.mark.parametrize(("prefix", "are_one"), [("own", False), ("ICD10CM", True)])
def test_a_private_prefix_with_two_meanings_joins_nothing(load, tmp_path, prefix, are_one):
    text = "#curie_map:\n#  {0}: urn:{1}#\n" + SSSOM + "{0}:1\tskos:exactMatch\t{1}:5\t1\n"
    load(a_tsv=text.format(prefix, "A"), b_tsv=text.format(prefix, "B"))
    KnowledgeGraph.add_to_store(tmp_path / "store", tmp_path / "a.tsv", tmp_path / "b.tsv")
    knowledge = KnowledgeGraph().load(tmp_path / "store")
    assert (knowledge.locate("A:5") == knowledge.locate("B:5")) == are_one


def test_remarks_among_the_lines_of_a_curie_map_are_passed_over(load):
    text = "#curie_map:\n# Made by hand\n#  dis: http://purl.obolibrary.org/obo/DOID_\n"
    text += "# Exported: 2024-02-02\n# sct: http://snomed.info/id/\n# Source: our list\n"
    knowledge = load(m_tsv=f"{text}{SSSOM}dis:1\tskos:exactMatch\tsct:7\t1\n")
    assert knowledge.locate("DOID:1") == knowledge.locate("SNOMEDCT:7")


def test_a_curie_map_that_cannot_be_read_is_refused(load):
    with pytest.raises(InputError, match="not YAML with a curie_map"):
        load(m_tsv=f"#curie_map: [a\n{SSSOM}A:1\tskos:exactMatch\tB:1\t1\n")


PREDICATION = [
    [*"123", "CAUSES", "C0021760|3569|3570", "Interleukin-6|IL6|IL6R", "aapp", "1"],
    [*"456", "CAUSES", "|7124", "TNF", "gngm", "1"],
    [*"789", "CAUSES", "C0243026", "Sepsis, Severe", "dsyn", "1"],
]
PREDICATION = [[*row, "C0022660", "Failure, Acute", "dsyn", "1", "", "", ""] for row in PREDICATION]
MRCONSO = [
    f"C000000{n}|ENG|P|L|PF|S|Y|A||||MSH|MH|D{n}|{name}|0|N||".split("|")
    for n, name in enumerate(["Failure, Acute", '"Wet" lung', "Gout"])
]


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


RESAVED = {
    "commas": saved,
    "tabs": lambda rows: saved(rows, delimiter="\t"),
    "no empty ends": lambda rows: saved([row[:-2] for row in rows], delimiter=";"),
    "uneven ends": lambda rows: saved([rows[0][:-1], rows[1], [*rows[2], "", ""]]),
    "empty rows and columns": lambda rows: saved([[""] * 25, *(row + [""] * 6 for row in rows)]),
    "padded cells": lambda rows: saved([f" {cell}\xa0 " for cell in row] for row in rows),
    "padded quotes": lambda rows: saved(rows, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
}


@pytest.mark.parametrize("form", RESAVED)
def test_semmeddb_gives_every_gene_however_it_was_saved(load, form):
    knowledge = load(PREDICATION_csv=RESAVED[form](PREDICATION))
    causes = {claim.subject for claim in knowledge.claims(objects="Failure, Acute")}
    assert causes == {"Interleukin-6", "IL6", "IL6R", "TNF", "Sepsis, Severe"}
    assert knowledge.resolve("NCBIGene:3570").name == "IL6R"
    assert not knowledge.sources[0].skipped


@pytest.mark.parametrize("pmid", ["16530475.0", "16,530,475", "16.530.475", "16\u202f530\u202f475"])
def test_semmeddb_with_ids_that_a_spreadsheet_formatted(load, pmid):
    knowledge = load(
        PREDICATION_csv=saved([[pmid] * 3 + PREDICATION[2][3:]]),
        CITATIONS_csv=saved([[pmid, "0002-9343", "2006 Mar", "2006-03-15", "2,006"]]),
        SENTENCE_csv=saved([[pmid, pmid, "ab", "1", "20", "It was seen."]]),
    )
    found = knowledge.claims()[0].evidence[0]
    assert (found.pmid, found.year, found.sentence) == ("16530475", 2006, "It was seen.")


def test_a_code_that_was_saved_as_a_float_is_whole_again_unless_the_zero_may_count():
    codes = [curie("161.0", "RXNORM"), curie("SCTID:49436004.0"), curie("250.0", "ICD9CM")]
    assert codes == ["RXNORM:161", "SNOMED:49436004", "ICD9CM:250.0"]


@pytest.mark.parametrize("form", [*RESAVED, "padded pipes"])
def test_mrconso_however_it_was_saved(load, form):
    padded = "\n".join(" | ".join(row) for row in MRCONSO)
    knowledge = load(MRCONSO_RRF=RESAVED[form](MRCONSO) if form in RESAVED else padded)
    assert [knowledge.resolve(f"MESH:D{n}").name for n in range(3)] == [r[14] for r in MRCONSO]
    assert not knowledge.sources[0].skipped


@pytest.mark.parametrize("is_resaved", [False, True])
@pytest.mark.parametrize("first", ['"Wet lung', '"Wet" lung', '"Wet lung, left'])
def test_a_quotation_mark_in_athena_is_text(load, first, is_resaved):
    names = [first, *(f"disorder {n}" for n in range(1000)), 'nail of 2"']
    rows = [[n, name, "Condition", "SNOMED", "Disorder", n] for n, name in enumerate(names)]
    headings = "concept_id concept_name domain_id vocabulary_id concept_class_id concept_code"
    rows.insert(0, headings.split())
    plain = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    knowledge = load(CONCEPT_csv=saved(rows, delimiter="\t") if is_resaved else plain)
    assert [knowledge.resolve(f"OMOP:{n}").name for n in range(len(names))] == names


def test_a_quotation_mark_in_a_kgx_node_is_text(load):
    names = ['"Wet lung', "gout", 'nail of 2"']
    rows = "".join(f"X:{n}\t{name}\tbiolink:Disease\n" for n, name in enumerate(names))
    knowledge = load(nodes_tsv=f"id\tname\tcategory\n{rows}")
    assert [knowledge.resolve(f"X:{n}").name for n in range(3)] == names
