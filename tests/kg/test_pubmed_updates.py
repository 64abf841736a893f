from itertools import permutations

import pytest

from causalstory.kg.extract import extract_claims
from causalstory.kg.graph import KnowledgeGraph
from tests.kg.helpers import written

KNOWLEDGE = KnowledgeGraph.starter()


def article(pmid, drug, revised=2020, version=1, link=None, title="{} caused nausea."):
    links = '<CommentsCorrections RefType="{}"><PMID>{}</PMID></CommentsCorrections>'
    return f"""<PubmedArticle><MedlineCitation><PMID Version="{version}">{pmid}</PMID>
        <DateRevised><Year>{revised}</Year><Month>01</Month><Day>02</Day></DateRevised>
        <Article><ArticleTitle>{title.format(drug)}</ArticleTitle></Article>
        <CommentsCorrectionsList>{links.format(*link) if link else ""}</CommentsCorrectionsList>
        </MedlineCitation></PubmedArticle>"""


def deletion(pmid, version=1):
    return f'<DeleteCitation><PMID Version="{version}">{pmid}</PMID></DeleteCitation>'


FIRST = article(1, "aspirin")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([FIRST, article(1, "warfarin")], ["warfarin"]),
        ([article(1, "warfarin", revised=2024), FIRST], ["warfarin"]),
        ([FIRST, article(1, "", revised=2024, title="")], []),
        ([article(1, "warfarin", version=2), article(1, "aspirin", revised=2024)], ["warfarin"]),
        ([FIRST + article(2, "warfarin"), deletion(1)], ["warfarin"]),
        ([FIRST + deletion(1)], []),
        ([FIRST, deletion(1), article(1, "warfarin")], ["warfarin"]),
        ([FIRST + article(1, "warfarin", version=2), deletion(1, version=2)], ["aspirin"]),
        ([FIRST, article(1, "aspirin", link=("RetractionIn", 2))], []),
        ([FIRST, article(2, "warfarin", link=("RetractionOf", 1))], []),
        ([FIRST, article(2, "warfarin", link=("RetractedandRepublishedFrom", 1))], ["warfarin"]),
        ([FIRST, article(2, "warfarin", link=("CommentOn", 1))], ["aspirin", "warfarin"]),
        ([article(1, "aspirin", title="WITHDRAWN: {} caused nausea.")], []),
    ],
)
def test_the_current_copy_counts_in_whatever_order_files_are_named(tmp_path, files, expected):
    paths = [
        written(tmp_path, f"pubmed26n{n}.xml", f"<PubmedArticleSet>{text}</PubmedArticleSet>")
        for n, text in enumerate(files, start=999)
    ]
    for order in permutations(paths):
        assert extract_claims(*order, knowledge=KNOWLEDGE).claims["subject"].tolist() == expected


def test_a_deletion_holds_whatever_the_files_are_called_and_is_counted(tmp_path):
    paths = [
        written(tmp_path, name, f"<PubmedArticleSet>{text}</PubmedArticleSet>")
        for name, text in {"baseline.xml": FIRST, "update.xml": deletion(1)}.items()
    ]
    for order in permutations(paths):
        found = extract_claims(*order, knowledge=KNOWLEDGE)
        assert (len(found.claims), found.skipped) == (0, {"deleted articles": 1})
