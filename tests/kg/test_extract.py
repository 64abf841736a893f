import gzip
import io
import json
import socket

import pandas as pd
import pytest

from causalstory.errors import InputError, LimitError
from causalstory.kg.extract import extract_claims
from causalstory.kg.extract_documents import read_documents
from causalstory.kg.graph import KnowledgeGraph

TITLE = "Paracetamol-induced hepatic failure"
ABSTRACT = "We asked whether aspirin causes fever. Aspirin did not cause hepatic failure."
ENTITY = '<!DOCTYPE x [<!ENTITY a "b">]>'


def article(pmid, title=TITLE, kind="Journal Article"):
    return f"""<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID>
      <DateRevised><Year>2020</Year></DateRevised>
      <Article><Journal><PubDate><MedlineDate>1998 Dec-1999 Jan</MedlineDate></PubDate></Journal>
        <ArticleTitle>{title}</ArticleTitle>
        <Abstract><AbstractText>{ABSTRACT.replace("not", "<i>not</i>")}</AbstractText></Abstract>
        <PublicationTypeList><PublicationType>{kind}</PublicationType></PublicationTypeList>
      </Article><CommentsCorrections><PMID>999</PMID></CommentsCorrections>
    </MedlineCitation></PubmedArticle>"""


def pubmed(*articles, doctype=""):
    return f"{doctype}<PubmedArticleSet>{''.join(articles)}</PubmedArticleSet>"


@pytest.fixture(scope="module")
def knowledge():
    concepts = {
        "name": ["acetaminophen", "aspirin", "liver failure", "fever"],
        "kind": ["drug", "drug", "condition", "condition"],
        "synonyms": ["paracetamol", "", "hepatic failure", ""],
    }
    return KnowledgeGraph().add_concepts(pd.DataFrame(concepts))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("content", "pmid", "year"),
    [
        (pubmed(article(12)), "12", 1998),
        (
            f"12|t|{TITLE}\r\n12|a|{ABSTRACT}\r\n12\t0\t11\tParacetamol\tChemical\tD1\r\n",
            "12",
            None,
        ),
        (f"{TITLE}\n\n{ABSTRACT}", None, None),
    ],
    ids=["xml", "pubtator", "text"],
)
def test_each_format(knowledge, tmp_path, content, pmid, year, encoding):
    path = tmp_path / "download.txt.gz"
    path.write_bytes(gzip.compress(content.encode(encoding)))
    found = extract_claims(path, knowledge=knowledge)
    shared = {"predicate": "CAUSES", "object": "liver failure", "pmid": pmid, "year": year}
    shared["source"] = "download.txt"
    denial = "Aspirin did not cause hepatic failure."
    assert json.loads(found.claims.to_json(orient="records")) == [
        {"subject": "acetaminophen", "sentence": TITLE, "negated": False, **shared},
        {"subject": "aspirin", "sentence": denial, "negated": True, **shared},
    ]
    assert found.skipped == {"speculative statements": 1}


def test_the_graph_reads_what_was_saved(knowledge, tmp_path):
    (tmp_path / "a.xml").write_text(pubmed(article(1), article(2)))
    found = extract_claims(tmp_path / "a.xml", knowledge=knowledge)
    loaded = KnowledgeGraph().load(found.save(tmp_path / "out") / "claims.csv")
    claims = {claim.subject: claim for claim in loaded.claims(refuted=True)}
    assert {name: (c.support, c.against, c.curated) for name, c in claims.items()} == {
        "acetaminophen": (2, 0, False),
        "aspirin": (0, 2, False),
    }
    quotes = {(e.pmid, e.year, e.sentence) for e in claims["acetaminophen"].evidence}
    assert quotes == {("1", 1998, TITLE), ("2", 1998, TITLE)}


def test_claims_from_plain_text_are_not_taken_as_curated(knowledge, tmp_path):
    (tmp_path / "a.txt").write_text(TITLE)
    found = extract_claims(tmp_path / "a.txt", knowledge=knowledge)
    (claim,) = KnowledgeGraph().load(found.save(tmp_path / "out") / "claims.csv").claims()
    assert (claim.curated, claim.origin) == (False, "literature")


def test_repeats_and_retractions_are_counted(knowledge, tmp_path):
    (tmp_path / "a.xml").write_text(pubmed(article(1), article(2, kind="Retracted Publication")))
    (tmp_path / "b.pubtator").write_text(f"1|t|{TITLE}\n\n2|t|{TITLE}\n\n3|t|\n")
    (tmp_path / "c.png").write_bytes(b"\x89PNG")
    found = extract_claims(tmp_path, tmp_path / "a.xml", knowledge=knowledge)
    assert (found.documents, set(found.claims["pmid"])) == (1, {"1"})
    assert found.skipped == {
        "files of other kinds": 1,
        "repeated files": 1,
        "repeated articles": 1,
        "retracted articles": 2,
        "documents with no text": 1,
        "speculative statements": 1,
    }


def test_a_dtd_is_not_fetched(knowledge, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as own:
        doctype = f'<!DOCTYPE x SYSTEM "http://127.0.0.1:{own.getsockname()[1]}/pubmed.dtd">'
        (tmp_path / "a.xml").write_text(pubmed(article(1), doctype=doctype))
        assert extract_claims(tmp_path / "a.xml", knowledge=knowledge).documents == 1
        own.setblocking(False)
        with pytest.raises(BlockingIOError):
            own.accept()


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (pubmed(article(1, "&a;"), doctype=ENTITY), InputError, "entities"),
        (pubmed(article(1))[:-30], InputError, "not well-formed XML.*line"),
        ("<html></html>", InputError, "root is <html>"),
        (pubmed("<i>" * 1000), LimitError, "200 deep"),
        ('<?xml version="1.0" encoding="Shift_JIS"?><a/>', InputError, "encodings"),
        ("%PDF-1.7", InputError, "is a PDF"),
        ("PMID- 12\nTI  - Aspirin causes\n      fever.", InputError, "MEDLINE"),
    ],
    ids=["entity", "cut short", "html", "deep", "encoding", "pdf", "medline"],
)  # fmt: skip
def test_bad_files_are_named(knowledge, tmp_path, content, error, message):
    (tmp_path / "a.xml").write_text(content)
    with pytest.raises(error, match=f"a.xml.*{message}"):
        extract_claims(tmp_path / "a.xml", knowledge=knowledge)


def test_real_pubmed_files(shared_data):
    paths = sorted((shared_data / "text/pubmed-xml-samples").glob("*.xml.gz"))
    found = {each.pmid: each for path in paths for each in read_documents(path)}
    assert len(found) == 9
    assert all(each.year and each.text for each in found.values())
    assert found["27797938"].year == 2017
    assert "variants at the TERT gene region" in found["27797938"].text


def test_the_command(run, tmp_path):
    text, table = tmp_path / "a.txt", tmp_path / "claims.csv"
    text.write_text("=Warfarin can cause alopecia and gout.")
    printed = run("kg", "extract", text).out
    assert "CAUSES" in run("kg", "extract", text, "--out", table).out
    assert table.read_text() == printed
    assert pd.read_csv(io.StringIO(printed))["sentence"].str.startswith("'=").all()
    query = "ASK { concept:warfarin cs:causes concept:gout }"
    assert "true" in run("kg", "query", query, "--knowledge", table).out.lower()
    assert run("kg", "extract", text, "--no-starter").code == 2
    assert run("kg", "extract", tmp_path / "absent.xml").code == 2


def test_input_with_no_text_at_all_is_refused(tmp_path):
    (tmp_path / "empty.txt").touch()
    with pytest.raises(InputError, match="There is no text in"):
        extract_claims(tmp_path / "empty.txt", knowledge=KnowledgeGraph.starter())


@pytest.mark.parametrize("line", ["12,t,{}", '"12"|"t"|"{}"', '"12|t|{}"', "12\tt\t{}"])
def test_pubtator_from_a_spreadsheet_is_not_taken_for_plain_text(tmp_path, line):
    (tmp_path / "a.txt").write_text(line.format(TITLE))
    with pytest.raises(InputError, match="looks like PubTator"):
        list(read_documents(tmp_path / "a.txt"))
