import pickle

import numpy as np
import pandas as pd
import pytest

from causalstory.engine.constraints import Constraints
from causalstory.errors import ConstraintError, InputError, UnknownNameError
from tests.engine.random_graphs import random_dag
from tests.engine.simulated import true_constraints


def allowed_pairs(constraints, names):
    return {names[a] + names[b] for a, b in np.argwhere(constraints.allowed(names))}


@pytest.mark.parametrize(
    ("given", "barred"),
    [
        ({"forbidden": [("a", "b")]}, {"ab"}),
        ({"not_adjacent": [("a", "b")]}, {"ab", "ba"}),
        ({"required": [("a", "b")]}, {"ba"}),
        ({"tiers": [["a"], ["b"]]}, {"ba"}),
        ({"tiers": [["a", "b"], ["c"]], "forbidden_within": [0]}, {"ab", "ba", "ca", "cb"}),
        ({"priors": {("a", "b"): -9}}, set()),
    ],
)
def test_each_kind_bars_exactly_its_edges(given, barred):
    everything = {"ab", "ac", "ba", "bc", "ca", "cb"}
    assert allowed_pairs(Constraints(**given), "abc") == everything - barred


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "a --> b is both"),
        ({"required": [("a", "b")], "not_adjacent": [("b", "a")]}, "a --> b"),
        ({"required": [("a", "b")], "tiers": [["b"], ["a"]]}, "a --> b .* earlier tier"),
        ({"required": [("a", "b")], "tiers": [["a", "b"]], "forbidden_within": [0]}, "within"),
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, "b --> c --> a"),
        ({"required": [("a", "a")]}, "a --> a"),
        ({"tiers": [["a"], ["a"]]}, "'a' is in more than one tier"),
    ],
)
def test_contradictions_are_shown(given, shown):
    with pytest.raises(ConstraintError, match=shown):
        Constraints(**given)


@pytest.mark.parametrize(
    "given",
    [
        {"tiers": ["age", "sex"]},
        {"forbidden": ("ab", "cd")},
        {"required": [("a", "b", "c")]},
        {"priors": {("a", "b"): float("inf")}},
        {"priors": [("a", "b", 1)]},
        {"tiers": [["a"]], "forbidden_within": [1]},
    ],
)
def test_misshapen_arguments_are_refused(given):
    with pytest.raises(InputError):
        Constraints(**given)


def test_names_match_exactly():
    names = ["X1", "X10", "E11.9", "E1109", "HbA1c (%)"]
    allowed = Constraints(forbidden=[("X1", "E11.9"), ("HbA1c (%)", "X1")]).allowed(names)
    assert np.argwhere(~allowed & ~np.eye(5, dtype=bool)).tolist() == [[0, 2], [4, 0]]
    with pytest.raises(UnknownNameError, match=r"'x1'.*'X1'"):
        Constraints(tiers=[["x1"]]).check(names)


def test_a_union_allows_what_both_allow():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        dag = random_dag(rng, 6, 0.3)
        one, other = true_constraints(dag, rng), true_constraints(dag, rng)
        both = one.allowed(dag.nodes) & other.allowed(dag.nodes)
        assert ((one | other).allowed(dag.nodes) == both).all()
        part = dag.nodes[:4]
        assert (one.restricted_to(part).allowed(part) == one.allowed(dag.nodes)[:4, :4]).all()
        assert pickle.loads(pickle.dumps(one)) == one


EXPECTED = Constraints(
    tiers=[["age", "sex"], ["HbA1c (%)", "crohn's"]],
    forbidden_within=[0],
    forbidden=[("crohn's", "HbA1c (%)")],
    required=[("age", "crohn's")],
)
TETRAD = """/knowledge
// a comment
addtemporal

2\t"HbA1c (%)"  crohn's
1* sex age

forbiddirect
crohn's "HbA1c (%)"

requiredirect
age crohn's"""
TABLE = pd.DataFrame(
    [
        ("tier", "age", None, 1),
        ("tier", "sex", None, 1),
        ("Tier", "HbA1c (%)", None, 10),
        ("tier", "crohn's", None, 10),
        ("forbidden_within", None, None, 1),
        ("forbidden", "crohn's", "HbA1c (%)", None),
        ("required", "age", "crohn's", None),
    ],
    columns=["Kind", "cause", "effect", "value"],
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_tetrad_file_reads(tmp_path, encoding):
    (tmp_path / "k.txt").write_text(TETRAD, encoding, newline="\r\n")
    assert Constraints.read(tmp_path / "k.txt") == EXPECTED


def test_a_table_reads_as_text_or_workbook(tmp_path):
    TABLE.to_csv(tmp_path / "k.csv", sep=";", decimal=",", index=False)
    TABLE.to_excel(tmp_path / "k.xlsx", index=False)
    assert Constraints.read(tmp_path / "k.csv") == Constraints.read(tmp_path / "k.xlsx") == EXPECTED
    (tmp_path / "k.csv").write_text("kind,cause,effect,value\nprior,a,b,-1.5\nnot adjacent,a,c,\n")
    expected = Constraints(priors={("a", "b"): -1.5}, not_adjacent=[("a", "c")])
    assert Constraints.read(tmp_path / "k.csv") == expected


def test_tetrad_with_commas_is_the_same_as_with_quotes(tmp_path):
    text = """/knowledge{0}\naddtemporal\n1* age{1}{2}body mass{2}\n2 "dose, daily"{1}rash
        forbiddirect\nrash{1}{2}body mass{2}\nrequiredgroup\nage{1}{2}body mass{2}\nrash\n"""
    (tmp_path / "commas.txt").write_text(text.format(" comma", " , ", ""))
    (tmp_path / "spaces.txt").write_text(text.format("", " ", '"'))
    found = Constraints.read(tmp_path / "commas.txt")
    assert found == Constraints.read(tmp_path / "spaces.txt")
    assert set(found.required) == {("age", "rash"), ("body mass", "rash")}


def test_an_accent_typed_as_two_characters_is_the_usual_one(tmp_path):
    (tmp_path / "k.txt").write_text("forbiddirect\nSjo\u0308gren\xa0age\n", "utf-8")
    assert Constraints.read(tmp_path / "k.txt").forbidden == (("Sj\xf6gren", "age"),)


def test_a_further_structure_of_tiers_holds_beside_the_main_one(tmp_path):
    text = "/knowledge\naddtemporal\n1 a\n2 b\ntierstructure by organ\n1* x y\n2 a\n"
    (tmp_path / "k.txt").write_text(text)
    forbidden = [("a", "x"), ("a", "y"), ("x", "y"), ("y", "x")]
    assert Constraints.read(tmp_path / "k.txt") == Constraints([["a"], ["b"]], forbidden=forbidden)


def test_tetrad_groups_and_next_tier_only(tmp_path):
    (tmp_path / "k.txt").write_text("addtemporal\n1- a\n2 b\n3 c\nforbiddengroup\nx y\nz\n")
    assert Constraints.read(tmp_path / "k.txt").forbidden == (("a", "c"), ("x", "z"), ("y", "z"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("/knowledge\nforbiddirect\nblood pressure age\n", "line 3.*double quotes"),
        ("/knowledge\naddtemporal\nage sex\n", "line 3.*number"),
        ("/knowledge\nforbidirect\na b\n", "line 2.*forbiddirect"),
        ("/knowledge\nrequiredgroup\na b\n", "line 3.*effects"),
        ("kind,cause,effect\nforbiden,a,b\n", "line 2.*'forbiden'"),
        ("kind,cause,effect\nprior,a,b\n", "line 2.*log odds"),
        ("a,b\n1,2\n", "no column 'kind'"),
    ],
)
def test_a_faulty_file_names_its_line(tmp_path, text, message):
    (tmp_path / "k.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        Constraints.read(tmp_path / "k.txt")


def test_a_mangled_file_never_crashes_the_reader(tmp_path):
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(300):
        letters = list(TETRAD)
        for at in rng.integers(len(letters), size=3):
            letters[at] = rng.choice(list('"*-\n\t 9é,'))
        (tmp_path / "k.txt").write_text("".join(letters))
        try:
            outcomes.add(type(Constraints.read(tmp_path / "k.txt")))
        except InputError:
            outcomes.add(InputError)
    assert outcomes == {Constraints, InputError}


def test_a_kind_may_be_spelt_loosely_but_a_pair_has_one_prior(tmp_path):
    path = tmp_path / "known.csv"
    path.write_text("kind,cause,effect,value\nNot_Adjacent.,a,b,\nprior,b,c,1\n")
    assert Constraints.read(path) == Constraints(not_adjacent=[("a", "b")], priors={("b", "c"): 1})
    path.write_text("kind,cause,effect,value\nprior,b,c,1\nprior,b,c,2\n")
    with pytest.raises(InputError, match="line 3: b --> c already has another prior"):
        Constraints.read(path)
