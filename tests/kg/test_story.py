import itertools
import random
import tomllib
from importlib.resources import files

import pandas as pd
import pytest

from causalstory.errors import InputError, UnknownNameError
from causalstory.kg.graph import KnowledgeGraph
from causalstory.study.literature import explore
from tests.kg.helpers import claim_frame, graph_of, roles, supports


def test_each_pattern_gives_its_role():
    story = graph_of(
        "d,TREATS,a,9; a,CAUSES,e,4; d,TREATS,b; b,PREDISPOSES,e; d,TREATS,c; e,COEXISTS_WITH,c;"
        "d,CAUSES,m; m,CAUSES,e; e,CAUSES,q; r,TREATS,e; d,CAUSES,e; d,TREATS,e"
    ).story("d", "e")
    assert {each.name: each.findings[0].pattern for each in story.candidates} == {
        "a": "confounder_causes",
        "b": "confounder_predisposes",
        "c": "confounder_coexists",
        "m": "mediator_causes",
        "q": "consequence",
        "r": "rescue",
    }
    best = story.candidates[0].findings[0]
    assert (best.sentence(), best.support, best.curated) == ("d treats a, which causes e", 4, False)
    assert [each.sentence() for each in story.prior_awareness] == ["d causes e"]
    assert [each.sentence() for each in story.indication] == ["d treats e"]


def test_patterns_agree_with_set_algebra_on_random_claims():
    chance = random.Random(0)
    names = [f"n{number}" for number in range(8)]
    possible = [
        (subject, predicate, target)
        for subject, target in itertools.permutations(names, 2)
        for predicate in ("CAUSES", "TREATS", "PREDISPOSES")
    ]
    for _ in range(5):
        claims = set(chance.sample(possible, 50))
        knowledge = graph_of(";".join(map(",".join, sorted(claims))))
        for drug, story in knowledge.stories(names[1:], "n0").items():
            expected = {}
            for x in set(names) - {drug, "n0"}:
                causes = bool({(x, "CAUSES", "n0"), (x, "PREDISPOSES", "n0")} & claims)
                holds = {
                    "other_cause": causes,
                    "confounder": causes and (drug, "TREATS", x) in claims,
                    "mediator": causes and (drug, "CAUSES", x) in claims,
                    "consequence": ("n0", "CAUSES", x) in claims,
                    "rescue": (x, "TREATS", "n0") in claims,
                }
                if any(holds.values()):
                    expected[x] = {role for role, held in holds.items() if held}
            assert roles(story) == expected
        assert story == knowledge.story(drug, "n0")


def test_a_narrow_indication_meets_a_broader_cause_and_shows_the_links():
    story = graph_of(
        "d,ISA,biguanide; biguanide,TREATS,t2dm,5; t2dm,ISA,diabetes;"
        "diabetes,CAUSES,atn,7; atn,ISA,e"
    ).story("d", "e")
    (candidate,) = story.candidates
    finding = candidate.findings[0]
    assert (candidate.name, finding.role, finding.support) == ("diabetes", "confounder", 5)
    assert [claim.predicate for claim in finding.claims] == ["ISA", "TREATS", "ISA", "CAUSES"]
    assert finding.sentence() == (
        "d is a kind of biguanide, which treats t2dm, a kind of diabetes, which causes atn"
    )


def test_several_steps_up_the_hierarchy_are_told_as_one():
    (known,) = (
        graph_of("d,ISA,coxib; coxib,ISA,nsaid; nsaid,CAUSES,e").story("d", "e").prior_awareness
    )
    assert (known.sentence(), len(known.claims)) == ("d is a kind of nsaid, which causes e", 3)


@pytest.mark.parametrize(
    "claims",
    [
        "d,TREATS,a; a,ISA,p; b,ISA,p; b,CAUSES,e",  # siblings
        "d,TREATS,p; b,ISA,p; b,CAUSES,e",  # a broad indication, and one narrow cause
        "d,TREATS,a; a,ISA,disease; disease,CAUSES,e",
        "d,TREATS,a; a,ISA,disease; disease,ISA,top; top,CAUSES,e",
        "d,TREATS,unknown; unknown,CAUSES,e",
        "d,TREATS,a; a,CAUSES,broad; e,ISA,broad",  # a claim about E's parent is not about E
        "d,ISA,class; other,ISA,class; other,TREATS,a; a,CAUSES,e",
    ],
)
def test_what_must_not_make_a_confounder(claims):
    assert graph_of(claims).story("d", "e").with_role("confounder") == ()


def test_the_drugs_classes_and_the_events_family_are_never_candidates():
    knowledge = graph_of(
        "d,ISA,class; class,CAUSES,e; part,ISA,e; part,CAUSES,e; e,ISA,broad; broad,CAUSES,e;"
        "term,CAUSES,e; x,CAUSES,term"
    )
    story = knowledge.story("d", "e", event_terms=["term"])
    assert roles(story) == {"x": {"other_cause"}}
    assert [each.sentence() for each in story.prior_awareness] == [
        "d is a kind of class, which causes e"
    ]
    assert set(roles(knowledge.story("stranger", "e"))) == {"class", "term"}


def test_a_narrow_event_with_no_curated_cause_borrows_from_its_parent():
    textbook = claim_frame("melaena,ISA,bleeding; ulcer,CAUSES,bleeding; d,TREATS,bleeding")
    knowledge = graph_of("rumour,CAUSES,bleeding").add_claims(textbook, curated=True)
    story = knowledge.story("d", "melaena")
    assert story.to_frame()["claims"].tolist() == [
        "melaena is a kind of bleeding, and ulcer causes bleeding"
    ]
    knowledge.add_claims(claim_frame("varices,CAUSES,melaena"), curated=True)
    assert set(roles(knowledge.story("d", "melaena"))) == {"varices"}


def test_a_listed_term_does_not_bring_its_narrower_terms():
    knowledge = graph_of("ckd,ISA,renal failure; ckd,PREDISPOSES,aki")
    assert set(roles(knowledge.story("d", "aki", event_terms=["renal failure"]))) == {"ckd"}


def test_negation_counts_against_and_reversed_claims_both_stay():
    knowledge = graph_of(
        "a,CAUSES,e,2; a,NEG_CAUSES,e,3; b,CAUSES,e,9; b,NEG_CAUSES,e; e,CAUSES,b,2"
    )
    (candidate,) = knowledge.story("d", "e").candidates
    assert (candidate.name, candidate.support("other_cause"), candidate.support("consequence")) == (
        "b",
        9,
        2,
    )
    assert supports(knowledge)["a", "CAUSES", "e"] == (2, 3)
    assert knowledge.claims("a") == []


def test_filters_by_support_source_and_year():
    rows = [
        ("a", 1, 1990, "x"),
        ("a", 1, 1990, "y"),
        ("a", 2, 2005, "x"),
        ("b", 3, 2000, "y"),
        ("c", 4, None, "y"),
    ]
    frame = pd.DataFrame(rows, columns=["subject", "pmid", "year", "source"])
    knowledge = KnowledgeGraph().add_claims(frame.assign(predicate="CAUSES", object="e"))

    def found(**filters):
        story = knowledge.story("d", "e", **filters)
        return {each.name: each.findings[0].support for each in story.candidates}

    assert found() == {"a": 2, "b": 1, "c": 1}
    assert found(min_support=2) == found(sources=["x"]) == {"a": 2}
    assert found(before=2000) == {"a": 1}
    assert [claim.subject for claim in knowledge.claims(scope=knowledge.scope(1, None, 2000))] == [
        "a"
    ]
    with pytest.raises(UnknownNameError, match="No source named 'z'"):
        found(sources=["z"])
    with pytest.raises(InputError, match="No loaded claim has a year"):
        graph_of("a,CAUSES,e").story("d", "e", before=2000)


def test_data_claims_go_to_a_copy_and_are_not_summed_with_papers():
    knowledge = graph_of("d,TREATS,a,2; a,CAUSES,e,5")
    twin = knowledge.copy().add_claims(
        claim_frame("d,TREATS,a,400"), source="reports", origin="data"
    )
    assert {(c.origin, c.support) for c in twin.claims("d")} == {("literature", 2), ("data", 400)}
    assert len(knowledge.claims("d")) == 1


def test_a_vocabulary_adds_synonyms_and_parents():
    vocabulary = pd.DataFrame(
        {
            "name": ["Renal failure", "Acute renal failure"],
            "id": [1, 2],
            "synonyms": [[], ["ARF", "AKI"]],
            "parents": [[], [1]],
        }
    )
    knowledge = KnowledgeGraph().add_concepts(vocabulary, source="OMOP")
    assert knowledge.resolve("aki").id == "OMOP:2"
    assert knowledge.terms("renal failure") == {
        "failure renal",
        "acute failure renal",
        "arf",
        "aki",
    }
    assert knowledge.terms("Never Heard") == {"heard never"}


def test_the_starter_is_marked_wherever_it_is_shown(tmp_path):
    story = KnowledgeGraph.starter().story("Vancomycin HCl", "Renal failure, acute")
    assert (story.drug, story.event) == ("vancomycin", "acute kidney injury")
    assert "sepsis" in [each.name for each in story.with_role("confounder")]
    saved = pd.read_csv(story.save(tmp_path) / "findings.csv")
    assert saved["sources"].str.contains("model-labelled, clinically unreviewed").all()


def test_every_name_that_the_starter_defines_finds_its_own_concept():
    knowledge = KnowledgeGraph.starter()
    for path in files("causalstory.ontologies").joinpath("starter").iterdir():
        for name, facts in tomllib.loads(path.read_text("utf-8")).items():
            synonyms = facts if path.name == "brands.toml" else facts.get("synonyms", ())
            for spelling in (name, *synonyms):
                assert knowledge.resolve(spelling).name == name
    assert {claim.support for claim in knowledge.claims()} == {1}


def deep_graph(levels):
    """At each level a class of the drug treats and causes a condition, which causes the event."""
    claims = [
        f"class {n},ISA,class {n + 1}; state {n},ISA,state {n + 1}; class {n},TREATS,state {n};"
        f"class {n},CAUSES,state {n}; state {n},CAUSES,e"
        for n in range(levels)
    ]
    return KnowledgeGraph().add_claims(claim_frame(";".join(claims)).drop(columns="count"))


def test_a_story_grows_with_its_claims_however_deep_the_hierarchy():
    def size(levels):
        found = explore(deep_graph(levels), "class 0", "e")
        findings = [each for candidate in found.story.candidates for each in candidate.findings]
        shown = {claim for each in findings for claim in each.claims if claim.predicate != "ISA"}
        assert len(shown) == 3 * levels
        assert len(found.story.with_role("confounder")) == levels
        return sum(len(each.claims) for each in (*findings, *found.mechanisms))

    assert size(80) < 2.2 * size(40)


def test_a_long_way_up_is_one_link():
    knowledge = graph_of("d,TREATS,c0;" + ";".join(f"c{n},ISA,c{n + 1}" for n in range(9)))
    knowledge.add_claims(claim_frame("c9,CAUSES,e"), curated=True)
    (found,) = knowledge.story("d", "e").with_role("confounder")
    sentences = [claim.sentence() for claim in found.findings[0].claims]
    assert sentences == ["d treats c0", "c0 is a kind of c9", "c9 causes e"]
