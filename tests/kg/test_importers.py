import gzip
import random
from pathlib import Path

import pytest

from causalstory.errors import InputError, LimitError
from causalstory.kg.graph import KnowledgeGraph
from causalstory.kg.importers import umls
from tests.kg.helpers import claim_frame, roles, supports, warnings_in, written

MAPPINGS = Path(__file__).parents[2] / "examples" / "mappings"

SEPSIS = '"C0243026","Sepsis","dsyn","1"'
FAILURE = '"C0022660","Kidney Failure, Acute","dsyn","1"'
INFECTION = '"C0009450","Infection","dsyn","0"'
PREDICATIONS = [
    f'"1","11","100","CAUSES",{SEPSIS},{FAILURE}',
    f'"2","12","100","CAUSES",{SEPSIS},{FAILURE}',
    f'"3","13","200","CAUSES",{SEPSIS},{FAILURE}',
    f'"4","14","300","NEG_CAUSES",{SEPSIS},{FAILURE}',
    f'"5","15","300","PREDISPOSES","|3569|3570","|IL6|IL6R","gngm","1",{FAILURE}',
    f'"6","16","300","CAUSES","C1527336","Sj\xf6gren\\\'s \\"syndrome\\"","dsyn","1",{FAILURE}',
    f'"7","17","300","CAUSES",{INFECTION},{FAILURE}',
    f'"8","18","300","ISA",{INFECTION},{FAILURE}',
    f'"9","19","300","PROCESS_OF",{SEPSIS},"C0030705","Patients","humn","0"',
    f'"10","20","300","CAUSES",{SEPSIS},"1|medd","x","dsyn","1"',
    '"11","21","300","CAUSES"',
]
DAMAGED = {
    "a.obo": '[Term]\nid: X:1\nname: a\nsynonym: "b" EXACT []\nxref: M:1\nis_a: X:2 {c="d"} ! e\n',
    "MRCONSO.RRF": "C0000001|ENG|P|L|PF|S|Y|A||||MSH|MH|D1|Myocardial Infarction|0|N||\n",
}
ONLY_IMPORTS = """@prefix owl: <http://www.w3.org/2002/07/owl#> .
    <urn:o> a owl:Ontology ; owl:imports <urn:other> ."""


def load(*paths):
    return KnowledgeGraph().load(*paths)


def semmeddb(folder, lines=PREDICATIONS, ending=",\\N,\\N,\\N\n"):
    path = folder / "semmedVER43_PREDICATION.csv.gz"
    path.write_bytes(gzip.compress("".join(line + ending for line in lines).encode("latin-1")))
    return path


def test_semmeddb_counts_papers_and_corrupt_rows(tmp_path):
    knowledge = load(semmeddb(tmp_path))
    assert supports(knowledge)["Sepsis", "CAUSES", "Kidney Failure, Acute"] == (2, 1)
    assert sorted(knowledge.sources[0].skipped.values()) == [1, 1, 1]
    assert (
        knowledge.sources[0].counts["evidence"] == len(PREDICATIONS) - 3 + 1
    )  # a row has two genes
    # One paper's ISA claim does not make infection a term of the event.
    found = roles(knowledge.story("d", "acute kidney failure"))
    assert set(found) == {"Sepsis", "IL6", "IL6R", "Infection", 'Sjögren\'s "syndrome"'}


def test_semmeddb_with_a_header_and_twelve_columns_is_the_same(tmp_path):
    ends = [
        f"{end}_{part}"
        for end in ("SUBJECT", "OBJECT")
        for part in ("CUI", "NAME", "SEMTYPE", "NOVELTY")
    ]
    header = ",".join(["PREDICATION_ID", "SENTENCE_ID", "PMID", "PREDICATE", *ends])
    knowledge = load(semmeddb(tmp_path))
    expected = supports(knowledge)
    exported = semmeddb(tmp_path, [header.lower(), *PREDICATIONS], "\r\n")
    assert supports(load(exported)) == supports(knowledge.load(exported)) == expected


def test_semmeddb_with_bare_returns_and_altered_semantic_types(tmp_path):
    lines = [
        f'"1","11","100","CAUSES","C0243026","Sepsis"," DSYN.","1",{FAILURE}',
        f'"2","12","100","CAUSES","C0009450","Infection","ds yn","1",{FAILURE}',
    ]
    knowledge = load(semmeddb(tmp_path, ["Exported, by hand", *lines], "\r"))
    assert knowledge.resolve("sepsis").kind == "condition"
    assert knowledge.sources[0].skipped == {
        "corrupt lines of semmedVER43_PREDICATION.csv.gz": 1,
        "corrupt, with a malformed predicate or semantic type": 1,
    }


def test_a_row_lost_to_an_unquoted_comma_is_warned_of(tmp_path, caplog):
    text = "subject,relation,object,negation\na,CAUSES,b,Yes.\nfailure, acute,CAUSES,b,no\n"
    assert supports(load(written(tmp_path, "c.csv", text))) == {("a", "CAUSES", "b"): (0, 1)}
    assert warnings_in(caplog) == ["c.csv: skipped 1 too many fields (first on line 3)"]


def test_rdf_that_gives_no_claim_says_so(tmp_path, caplog):
    text = '<urn:a> <urn:leadsTo> <urn:b> ; <urn:causalstory:vocabulary#causes> "rash" .'
    load(written(tmp_path, "mine.ttl", text))
    assert "holds no claim" in caplog.text
    assert "Not known as predicates: <urn:leadsTo>" in caplog.text
    assert "1 corrupt claims, whose object is text" in caplog.text


@pytest.mark.parametrize("encoding", ["UTF-16", "ISO-8859-1"])
def test_rdf_xml_in_another_encoding(tmp_path, encoding):
    text = f"""<?xml version="1.0" encoding="{encoding}"?>
        <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:e#">
        <r:Description r:about="urn:e#Sjögren"><e:causes r:resource="urn:e#pain"/></r:Description>
        </r:RDF>"""
    (tmp_path / "a.owl").write_text(text, encoding)
    assert list(supports(load(tmp_path / "a.owl"))) == [("Sjögren", "CAUSES", "pain")]


def test_semmeddb_takes_years_and_quotes_and_joins_the_starter(tmp_path):
    years = '"100","0021-9258","1990 Jan","1990-1-1","1990"\n"200","\\N","2010","2010-1-1","2010"\n'
    citations = written(tmp_path, "CITATIONS.csv", years)
    sentences = written(
        tmp_path, "SENTENCE.csv", '"11","100","ab","1","20","It did, too.","40",\\N,\\N\n'
    )
    knowledge = KnowledgeGraph.starter().load(sentences, semmeddb(tmp_path), citations)
    (candidate,) = knowledge.story("d", "acute kidney injury", before=2000).candidates
    (claim,) = candidate.findings[0].claims
    assert (claim.subject, claim.support, claim.against, claim.sources) == (
        "sepsis",
        1,
        0,
        ("SemMedDB",),
    )
    quote = claim.evidence[0]
    assert (quote.pmid, quote.year, quote.sentence) == ("100", 1990, "It did, too.")
    with pytest.raises(InputError, match="Give both at once"):
        load(citations)


def test_a_claim_table_counts_its_corrupt_rows_and_never_doubles(tmp_path):
    text = "Subject;Predicate;Object;Count\na;causes;b;3\nc;caused by;b;2\n"
    text += "a;LOVES;b;1\n;CAUSES;b;1\na;CAUSES;c;-2\n"
    plain = written(tmp_path, "claims.csv", text)
    packed = tmp_path / "claims.csv.gz"
    packed.write_bytes(gzip.compress(text.encode()))
    knowledge = load(plain, plain, packed)
    assert supports(knowledge) == {("a", "CAUSES", "b"): (3, 0), ("b", "CAUSES", "c"): (2, 0)}
    skipped = knowledge.sources[0].skipped
    assert sum(skipped.values()) == 3
    assert "corrupt, with an unknown predicate (first at claims.csv, line 4)" in skipped


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "drug,event\na,b\n", "needs subject, predicate and object"),
        ("a.csv", "subject,predicate,object\n", "holds no claim|no rows"),
        ("a.csv", "subject,predicate,object\na,LOVES,b\n", "line 2: 'LOVES' is not a predicate"),
        ("a.ttl", "<urn:a> <urn:b>", "Cannot read a.ttl as RDF"),
        ("a.csv", "C0000001,Gout,P\n", "give the file as it is distributed"),
        ("a.owl", "", "holds no RDF triple"),
        ("a.json", '{"subject": "a"}', "JSON needs an @context"),
        ("a.ttl", ONLY_IMPORTS, "only an ontology's header. .* load urn:other yourself"),
        ("a.obo", "format-version: 1.2\n", "holds no claim or concept"),
        (
            "a.toml",
            "[[table]]\nsource='s'\nsubject={nmae='x'}",
            "no setting 'nmae'. Nearest names: 'name'",
        ),
        ("a.toml", "[[table]]\nsource='s'\nsubject={name='x'}", "Give its table along with it"),
    ],
)
def test_bad_files_name_the_cause_and_add_nothing(tmp_path, name, text, message):
    knowledge = KnowledgeGraph()
    with pytest.raises(InputError, match=message):
        knowledge.load(written(tmp_path, name, text))
    assert knowledge.sources == ()


def test_plain_rdf_in_any_known_vocabulary(tmp_path):
    text = """@prefix : <http://example.org/> . @prefix cs: <urn:causalstory:vocabulary#> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :x1 rdfs:label "Fieber"@de, "fever"@en ;
            <https://w3id.org/biolink/vocab/causes> :FebrileSeizure .
        :my_drug cs:treats :x1 ; :colour "red" .
        [] a cs:Claim ; cs:subject :my_drug ; cs:predicate cs:causes ;
            cs:object :rash ; cs:support 6 ."""
    knowledge = load(written(tmp_path, "mine.ttl", text))
    assert supports(knowledge) == {
        ("fever", "CAUSES", "Febrile Seizure"): (1, 0),
        ("my drug", "TREATS", "fever"): (1, 0),
        ("my drug", "CAUSES", "rash"): (6, 0),
    }
    assert knowledge.query("SELECT ?c { ?s <http://example.org/colour> ?c }")["c"].tolist() == [
        "red"
    ]


def test_owl_restrictions(tmp_path):
    text = """@prefix : <http://example.org/> . @prefix obo: <http://purl.obolibrary.org/obo/> .
        @prefix owl: <http://www.w3.org/2002/07/owl#> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :p a owl:ObjectProperty ; rdfs:label "causes" . obo:RO_0003303 a owl:ObjectProperty .
        :b a owl:Class . :c a owl:Class . :d a owl:Class .
        :a a owl:Class ; rdfs:subClassOf
            [ a owl:Restriction ; owl:onProperty :p ; owl:someValuesFrom :b ] ,
            [ a owl:Restriction ; owl:onProperty :p ; owl:allValuesFrom :c ] ,
            [ a owl:Class ; owl:complementOf
                [ a owl:Restriction ; owl:onProperty :p ; owl:someValuesFrom :d ] ] .
        :e a owl:Class ; owl:equivalentClass [ a owl:Class ; owl:intersectionOf
            ( :a [ a owl:Restriction ; owl:onProperty obo:RO_0003303 ;
                owl:hasValue :z ] ) ] ."""
    assert supports(load(written(tmp_path, "mine.owl", text))) == {
        ("a", "CAUSES", "b"): (1, 0),
        ("a", "CAUSES", "d"): (0, 1),
        ("e", "ISA", "a"): (1, 0),
        ("e", "CAUSES", "z"): (1, 0),
    }


def test_a_chain_of_properties_and_a_circular_list_do_no_harm(tmp_path):
    text = """@prefix : <urn:e#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
        @prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
        :causes a owl:ObjectProperty ; owl:propertyChainAxiom ( :causes :causes ) .
        :a owl:equivalentClass [ owl:intersectionOf _:list ] .
        _:list rdf:first [ owl:onProperty :causes ; owl:someValuesFrom :b ] ; rdf:rest _:list ."""
    assert supports(load(written(tmp_path, "a.ttl", text))) == {("a", "CAUSES", "b"): (1, 0)}


def test_owl_xml(tmp_path):
    text = """<?xml version="1.0"?>
        <Ontology xmlns="http://www.w3.org/2002/07/owl#" ontologyIRI="http://example.org/o">
        <Declaration><Class IRI="#sepsis"/></Declaration>
        <Declaration><Class IRI="#shock"/></Declaration>
        <Declaration><ObjectProperty IRI="#causes"/></Declaration>
        <SubClassOf><Class IRI="#sepsis"/><ObjectSomeValuesFrom>
        <ObjectProperty IRI="#causes"/><Class IRI="#shock"/></ObjectSomeValuesFrom>
        </SubClassOf></Ontology>"""
    assert list(supports(load(written(tmp_path, "o.owl", text)))) == [("sepsis", "CAUSES", "shock")]


def test_obo_takes_exact_synonyms_and_only_one_to_one_cross_references(tmp_path):
    text = (
        '[Term]\nid: X:1\nname: sepsis ! a comment\nsynonym: "blood \\"poisoning\\"" EXACT []\n'
        'synonym: "infection" BROAD []\nxref: UMLS_CUI:C0000001\nxref: MSH:D1\n'
        'relationship: leads X:2 {source="a"} ! shock\n\n'
        "[Term]\nid: X:2\nname: shock\nxref: MSH:D1\nis_a: X:9\n\n"
        "[Term]\nid: X:3\nname: old\nis_obsolete: true\n\n[Typedef]\nid: leads\nname: causes\n"
    )
    knowledge = load(written(tmp_path, "x.obo", text))
    sepsis = knowledge.resolve("UMLS:C0000001")
    assert (sepsis.name, sepsis.synonyms) == ("sepsis", ('blood "poisoning"',))
    assert sepsis.cross_references == ("MESH:D1",)
    assert set(supports(knowledge)) == {("sepsis", "CAUSES", "shock"), ("shock", "ISA", "X:9")}
    assert knowledge.resolve("old") is None


def test_one_ontology_as_obo_and_as_owl_gives_one_graph(shared_data):
    folder = shared_data / "knowledge" / "ontologies"
    obo, owl = (load(folder / f"DO_FlyBase_slim.{form}.gz") for form in ("obo", "owl"))
    assert supports(obo) == supports(owl)
    assert len(supports(obo)) == 97  # the file's is_a lines
    assert set(obo.names()) == set(owl.names())
    assert not owl.sources[0].skipped


def test_kgx_edges_meet_their_nodes(tmp_path):
    nodes = '{"id": "MONDO:1", "name": "asthma", "category": ["biolink:Disease"]}\n'
    nodes += '{"id": "CHEBI:2", "name": "albuterol", "category": ["biolink:SmallMolecule"]}\n'
    edges = "object\tpublications\tpredicate\tsubject\tnegated\n"
    edges += "MONDO:1\tPMID:1|PMID:2\tbiolink:treats\tCHEBI:2\t\n"
    edges += "MONDO:1\t\tbiolink:causes\tCHEBI:2\tTrue\n"
    knowledge = load(written(tmp_path, "edges.tsv", edges), written(tmp_path, "nodes.jsonl", nodes))
    assert supports(knowledge) == {
        ("albuterol", "TREATS", "asthma"): (2, 0),
        ("albuterol", "CAUSES", "asthma"): (0, 1),
    }


def test_a_claim_table_may_name_concepts_by_code(tmp_path):
    ontology = written(tmp_path, "x.obo", "[Term]\nid: DOID:1\nname: sepsis\n")
    claims = written(tmp_path, "c.csv", "subject,predicate,object,count\ndoid:1,CAUSES,shock,4\n")
    assert supports(load(claims, ontology)) == {("sepsis", "CAUSES", "shock"): (4, 0)}


def test_sssom_merges_only_exact_matches(shared_data):
    folder = shared_data / "knowledge" / "kgx-sssom-samples"
    anatomy = load(folder / "sssom_example3.tsv.gz")
    assert anatomy.resolve("UBERON:0000955").identifiers == ("MA:0000168", "UBERON:0000955")
    assert anatomy.resolve("MA:0001097").cross_references == ("UBERON:0000941",)
    mondo = load(folder / "mondo_hasdbref_icd10cm.sssom.tsv.gz")
    (code, *_) = mondo.resolve("MONDO:0005015").cross_references
    assert code.startswith("ICD10CM:")
    assert mondo.resolve(code) is None


def test_mrconso(tmp_path):
    text = (
        'C0000001|ENG|S|L|PF|S|Y|A||||MSH|ET|D1|Heart "attack|0|N||\n'
        "C0000001|ENG|P|L|PF|S|Y|A||||MSH|MH|D1|Myocardial Infarction|0|N||\n"
        "C0000001|FRE|P|L|PF|S|Y|A||||MSHFRE|MH|D1|Infarctus|0|N||\n"
        "C0000001|ENG|S|L|PF|S|Y|A||||X|AB|1|Attack|0|Y||\nC0000002|ENG|cut short\n"
    )
    knowledge = load(written(tmp_path, "MRCONSO.RRF", text))
    concept = knowledge.resolve("MESH:D1")
    assert (concept.name, concept.synonyms) == ("Myocardial Infarction", ('Heart "attack',))
    assert sorted(knowledge.sources[0].skipped.values()) == [1, 2]


def test_mrconso_keeps_one_spelling_and_no_shared_code_and_has_a_limit(tmp_path, monkeypatch):
    rows = [("C0000002", "S", "GOUT"), ("C0000001", "P", "Podagra"), ("C0000002", "P", "Gout")]
    text = "".join(f"{c}|ENG|{ts}|L|PF|S|Y|A||||MDR|PT|7|{name}|0|N||\n" for c, ts, name in rows)
    path = written(tmp_path, "MRCONSO.RRF", text)
    gout = load(path).resolve("gout")
    assert (gout.name, gout.synonyms) == ("Gout", ())
    assert (gout.identifiers, gout.cross_references) == (("UMLS:C0000002",), ("MEDDRA:7",))
    monkeypatch.setattr(umls, "MAX_NAMES", 2)
    with pytest.raises(LimitError, match="more than 2 English names"):
        load(path)


def test_an_athena_folder(tmp_path):
    tables = {
        "CONCEPT": [
            *("Vocabulary of 2024", ""),
            "Concept ID|concept_name|domain_id|vocabulary_id|concept_class_id|"
            "concept_code|invalid_reason",
            "1|Renal failure|CONDITION|SNOMED|Disorder|42399005|",
            '2|"Acute" renal failure|Condition|SNOMED|Disorder|14669001|',
            "3|NA|Drug|RxNorm|Ingredient|007|",
            "5|Retired|Condition|SNOMED|Disorder|9|D",
            "4|A tablet|Drug|RxNorm|Clinical Drug|8|",
        ],
        "CONCEPT_SYNONYM": ["concept_id|concept_synonym_name|language_concept_id", "2|ARF|4180186"],
        "CONCEPT_RELATIONSHIP": [
            "concept_id_1|concept_id_2|relationship_id|invalid_reason",
            *("2|1|Is a|", "1|2|Subsumes|", "1|1|Maps to|", "4|3|Is a|"),
        ],
    }
    for name, lines in tables.items():
        written(tmp_path, f"{name}.csv", "\n".join(lines).replace("|", "\t"))
    knowledge = load(tmp_path)
    assert knowledge.terms("renal failure") == {"failure renal", "acute failure renal", "arf"}
    assert knowledge.resolve("NA").identifiers == ("RXNORM:007", "OMOP:3")
    assert knowledge.resolve("retired") is None
    assert len(knowledge.claims()) == 1


def test_a_mapping_that_does_not_fit_names_the_column(tmp_path):
    mapping = written(tmp_path, "m.toml", "[[table]]\nsource='mine'\nsubject={name='Medicin'}")
    with pytest.raises(InputError, match="'mine' needs 'Medicin', and its columns are 'Medicine'"):
        load(mapping, written(tmp_path, "t.csv", "Medicine,Use\na,b\n"))


def test_a_name_is_shown_on_one_line_with_composed_accents(tmp_path):
    text = '<urn:a> <http://www.w3.org/2000/01/rdf-schema#label> "Sjo\u0308gren\xa0\\n ulcer" ; '
    knowledge = load(written(tmp_path, "a.ttl", text + "<urn:e#causes> <urn:pain> ."))
    assert knowledge.claims()[0].subject == "Sj\xf6gren ulcer"


def test_the_example_mappings_join_the_open_sources(shared_data):
    folders = ("mesh-disease-lexicon", "drugcentral-2016", "labeledin", "causenet-core")
    tables = [
        path for name in folders for path in sorted((shared_data / "knowledge" / name).glob("*.gz"))
    ]
    knowledge = load(*MAPPINGS.glob("*.toml"), *tables)
    (claim,) = knowledge.claims("sucralfate", "TREATS", "duodenal ulcers")
    assert claim.sources == ("DrugCentral indications", "LabeledIn")
    assert knowledge.terms("duodenal ulcer") < knowledge.terms("peptic ulcer")
    assert knowledge.resolve("RXNORM:10156").name == "sucralfate"
    assert knowledge.claims("protest", "CAUSES", "violence")[0].support == 48


def test_a_table_in_memory_is_pointed_to_add_claims():
    with pytest.raises(InputError, match=r"not a DataFrame\. .* add_claims"):
        load(claim_frame("a,CAUSES,b"))


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_loads_or_is_refused_as_bad_input(tmp_path, name):
    chance, refused = random.Random(0), 0
    for _ in range(25):
        text = list(DAMAGED[name])
        for _ in range(chance.choice([1, 3, 30])):
            text[chance.randrange(len(text))] = chance.choice(["", *'"\\\n\t|:{[!=é9'])
        try:
            assert load(written(tmp_path, name, "".join(text))).sources[0].counts["concepts"]
        except InputError:
            refused += 1
    assert 0 < refused < 25


@pytest.mark.parametrize(
    "text",
    [
        "pmid,year,count,subject,predicate,object\n123,2001,1,gout,CAUSES,pain",
        "subject,subject_cui,predicate,object\ngout,C0018099,CAUSES,pain",
        "sentence_id,sentence,subject,relation,object\n1,It hurts.,gout,causes,pain",
        "subject_id,subject,predicate_id,predicate,object_id,object\n1,gout,1,CAUSES,2,pain",
        "sentence_id,sentence,concept_name,effect\n1,It hurts.,gout,pain",
        "concept_id,concept_name,domain_id,vocabulary_id,concept_class_id,concept_code,effect\n"
        "1,gout,Condition,SNOMED,Disorder,7,pain",
    ],
)
def test_a_table_that_says_what_it_holds_is_not_taken_for_another_format(tmp_path, text):
    mapping = """[[table]]
        source = "ours"
        predicate = "CAUSES"
        subject = { name = "concept_name" }
        object = { name = "effect" }"""
    files = written(tmp_path, "ours.csv", text), written(tmp_path, "ours.toml", mapping)
    claims = KnowledgeGraph().load(*files).claims()
    assert [claim.sentence() for claim in claims] == ["gout causes pain"]


def test_a_citation_that_a_spreadsheet_reformatted_is_counted_and_gives_no_year(tmp_path, caplog):
    predications = written(tmp_path, "PREDICATION.csv", "\n".join(PREDICATIONS[:4]))
    years = written(tmp_path, "years.csv", "PMID;PYEAR\n100;19.75\n2E+02;1990\n300;2001.0\n400;\n")
    (source,) = KnowledgeGraph().load(predications, years).sources
    assert source.counts["dated"] == 1
    assert source.skipped == {
        "corrupt rows of CITATIONS, with a malformed PMID": 1,
        "corrupt rows of CITATIONS, with a malformed PYEAR": 1,
    }
    assert "malformed PYEAR" in caplog.text
