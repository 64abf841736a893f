import pandas as pd
import pytest

from causalstory.records.products import IngredientMap


def ingredients_of(*rows):
    """The ingredients of the last (product, substance) row, given all of them."""
    drugs = pd.DataFrame(rows, columns=["product", "substance"], dtype="str").astype("category")
    expanded, _ = IngredientMap([drugs]).expand(drugs.assign(row=range(len(rows))))
    return expanded["ingredient"][expanded["row"] == len(rows) - 1].tolist()


@pytest.mark.parametrize(
    ("product", "expected"),
    [
        ("metformin hcl 500mg tablets", ["metformin"]),
        ("prozac( fluoxetine hydrochloride", ["fluoxetine"]),
        ("aspirin (bayer)", ["aspirin"]),
        ("tylenol (caplet)", ["tylenol"]),
        ("excedrin (migraine)", ["excedrin"]),
        ("(oxaliplatin) - solution- 85 mg/m2", ["oxaliplatin"]),
        ("lasix /00032601/", ["lasix"]),
        ("septra (trimethoprim, sulfamethoxazole)", ["trimethoprim", "sulfamethoxazole"]),
        ("cilastatin sodium and imipenem", ["cilastatin", "imipenem"]),
        ("coricidin cold and flu", ["coricidin cold and flu"]),
        ("vitamin b 12", ["vitamin b 12"]),
        ("potassium chloride", ["potassium chloride"]),
        ("advair diskus 250/50", ["advair"]),
        ("tylenol pm extra strength", ["tylenol pm"]),
        ("butalbital, aspirin, and caffeine capsules", ["butalbital", "aspirin", "caffeine"]),
        ("aspirin 250mg, caffeine 65mg film coated tablets", ["aspirin", "caffeine"]),
        ("unknown", ["unspecified ingredient"]),
        (None, []),
    ],
)
def test_a_product_name_alone(product, expected):
    assert ingredients_of((product, None)) == expected


def test_the_commonest_substance_of_a_product_wins():
    rows = [("advil", "ibuprofen")] * 2 + [("advil", "acetaminophen")]
    assert ingredients_of(*rows, ("advil", None)) == ["ibuprofen"]


def test_a_combination_given_as_a_row_for_each_ingredient_is_one_product():
    rows = [("zyx", "sacubitril"), ("zyx", "valsartan")] * 4 + [("zyx", "aspirin")]
    assert ingredients_of(*rows, ("zyx", None)) == ["sacubitril", "valsartan"]


def test_a_brand_that_stands_in_the_ingredient_column_takes_its_other_rows_ingredients():
    told = ("zyx hfa", "fluticasone\\salmeterol")
    assert ingredients_of(told, ("zyx diskus", "zyx diskus")) == ["fluticasone", "salmeterol"]
    assert ingredients_of(told, *[("zyx", "zyx")] * 3) == ["zyx"]
    assert ingredients_of(("metformin", "glipizide"), ("metformin", "metformin")) == ["metformin"]


def test_a_brand_inside_a_combination_becomes_its_ingredient():
    rows = [("tylenol", "acetaminophen"), ("tylenol/aspirin", None)]
    assert ingredients_of(*rows) == ["acetaminophen", "aspirin"]


def test_a_hyphen_parts_only_known_ingredients():
    known = [(None, "carbidopa"), (None, "levodopa")]
    assert ingredients_of(*known, ("carbidopa-levodopa", None)) == ["carbidopa", "levodopa"]
    assert ingredients_of(*known, ("solu-medrol", None)) == ["solu-medrol"]


def test_a_reported_substance_is_never_overruled():
    assert ingredients_of(*[("advil", "ibuprofen")] * 2, ("advil", "naproxen")) == ["naproxen"]


def test_an_unknown_product_borrows_from_no_other_unknown_product():
    assert ingredients_of(("unknown", "warfarin"), ("unknown", None)) == ["unspecified ingredient"]


def test_spellings_are_merged_and_different_drugs_are_not():
    common = [(None, "acyclovir")] * 2
    assert ingredients_of(*common, (None, "aciclovir")) == ["acyclovir"]
    assert ingredients_of(*common, (None, "valacyclovir")) == ["valacyclovir"]
