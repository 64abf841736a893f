import re
from collections import defaultdict

import pandas as pd
import pytest

from causalstory.concepts.identifiers import curie
from causalstory.concepts.names import ingredients, name_key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Angioedema", "angioedema"),
        ("aciclovir", "acyclovir"),
        ("haemorrhage", "hemorrhage"),
        ("METFORMIN HYDROCHLORIDE", "metformin"),
        ("penicillin V potassium", "penicillin v"),
        ("warfarin sodium", "Warfarin"),
        ("Kidney Failure, Acute", "acute_kidney_failure"),
        ("renal failure acute", "acute renal failure"),
        ("Lymphoma, Non-Hodgkin", "non-Hodgkin's lymphoma"),
        ("gastro-oesophageal reflux", "Gastroesophageal Reflux"),
        ("parkinson^s disease", "Parkinson Disease"),
        ("Tumours", "tumor"),
        ("Sjögren’s syndrome", "sjogren syndrome"),
        ("β-blocker", "beta blockers"),
        ("Kidney Injury, Acute", "acute kidney injury"),
        ("diabetes mellitus type 2", "Type 2 Diabetes Mellitus"),
        ("non-small cell lung cancer metastatic", "metastatic non-small cell lung cancer"),
        ("international normalised ratio increased", "increased international normalized ratio"),
        ("low density lipoprotein increased", "increased low-density lipoprotein"),
        ("potassium↑", "↑ Potassium"),
        ("HER2⁻", "her2-"),
        ("Xarelto®", "XARELTO™"),
        ("rash - pruritic", "pruritic rash"),
        ("ПОЧЕЧНАЯ НЕДОСТАТОЧНОСТЬ", "почечная  недостаточность"),
        ("ｶﾞﾝ", "ガン"),
    ],
)
def test_spellings_of_one_name_share_a_key(one, other):
    assert name_key(one) == name_key(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("acyclovir", "valacyclovir"),
        ("potassium chloride", "sodium chloride"),
        ("potassium chloride", "potassium"),
        ("ferrous sulfate", "ferrous fumarate"),
        ("serum sodium", "serum potassium"),
        ("baseline_lactate", "baseline_calcium"),
        ("max sodium", "max potassium"),
        ("left to right shunt", "right to left shunt"),
        ("hyperkalaemia", "hypokalaemia"),
        ("hepatitis b", "hepatitis c"),
        ("x1_2", "x2_1"),
        ("ER+", "ER-"),
        ("age < 65", "age > 65"),
        ("+", "-"),
        ("AIDS", "aid"),
        (
            "hormone receptor positive her2 negative breast cancer",
            "hormone receptor negative her2 positive breast cancer",
        ),
        ("donor positive recipient negative", "positive recipient negative donor"),
        ("donneur positif receveur négatif", "donneur négatif receveur positif"),
        ("albumin globulin ratio", "globulin albumin ratio"),
        ("potassium ↑", "potassium ↓"),
        ("potassium ↑", "potassium"),
        ("↑ potassium", "↑ sodium"),
        ("S-Potassium", "S-Sodium"),
        ("sodium ↑ potassium ↓", "sodium ↓ potassium ↑"),
        ("left-right shunt", "right-left shunt"),
        ("left → right", "right → left"),
        ("HER2- breast cancer", "HER2 breast cancer"),
        ("Rh (-)", "Rh"),
        ("base excess -5", "base excess 5"),
        ("potassium > normal", "potassium < normal"),
        ("age ≥ 65", "age > 65"),
        ("dose ≠ 0", "dose = 0"),
        ("neutrophils #", "neutrophils %"),
        ("左 向 右 分流", "右 向 左 分流"),
        ("калий↑", "калий↓"),
        ("мой", "мои"),
        ("がん", "かん"),
        ("दिल", "दाल"),
        ("sodium phosphate, dibasic", "potassium phosphate, dibasic"),
        ("crystalluria calcium", "crystalluria"),
    ],
)
def test_different_things_keep_different_keys(one, other):
    assert name_key(one) != name_key(other)


@pytest.mark.parametrize(
    ("product", "expected"),
    [
        ("AMLODIPINE BESYLATE\\BENAZEPRIL HYDROCHLORIDE", ("amlodipine", "benazepril")),
        ("sulfamethoxazole/trimethoprim", ("sulfamethoxazole", "trimethoprim")),
        ("DEXAMETHASONE SODIUM PHOSPHATE", ("dexamethasone",)),
        ("POTASSIUM CHLORIDE\\SODIUM LACTATE", ("potassium chloride", "sodium lactate")),
        ("calcium chloride dihydrate", ("calcium chloride",)),
        ("DIMETHYL FUMARATE", ("dimethyl fumarate",)),
        ("ADALIMUMAB-ADAZ", ("adalimumab",)),
        ("Metformin 500 mg", ("metformin",)),
        ("estrogens, conjugated", ("estrogens, conjugated",)),
        ("BUTALBITAL, ACETAMINOPHEN, AND CAFFEINE", ("butalbital", "acetaminophen", "caffeine")),
        ("Carbidopa, Levodopa and Entacapone", ("carbidopa", "levodopa", "entacapone")),
        ("ELEXACAFTOR, IVACAFTOR, TEZACAFTOR", ("elexacaftor", "ivacaftor", "tezacaftor")),
        (
            "abacavir sulfate; dolutegravir sodium; and lamivudine",
            ("abacavir", "dolutegravir", "lamivudine"),
        ),
        (
            "NEOMYCIN AND POLYMYXIN B SULFATES AND HYDROCORTISONE",
            ("neomycin", "polymyxin b", "hydrocortisone"),
        ),
        ("sulfamethoxazole 800 mg/trimethoprim 160 mg", ("sulfamethoxazole", "trimethoprim")),
        ("HYDROCODONE W/ACETAMINOPHEN", ("hydrocodone", "acetaminophen")),
        (
            "SODIUM PHOSPHATE, DIBASIC\\ESTROGENS, CONJUGATED",
            ("sodium phosphate, dibasic", "estrogens, conjugated"),
        ),
        ("hair, skin and nails", ("hair, skin and nails",)),
        ("sennosides a and b", ("sennosides a and b",)),
        (" ", ()),
    ],
)
def test_ingredients(product, expected):
    assert ingredients(product) == expected


def test_real_meddra_terms_share_a_key_only_if_they_read_the_same(shared_data):
    folder = shared_data / "safety" / "faers_pooled"
    columns = {"reactions.csv.gz": "reaction", "drugs.csv.gz": "indication"}
    terms = pd.concat(pd.read_csv(folder / name)[column] for name, column in columns.items())
    by_key = defaultdict(list)
    for term in terms.dropna().unique():
        by_key[name_key(term)].append(re.sub(r"\W|a(?=e)|o(?=e)|(?<=o)u|s\b", "", term))
    merged = {key for key, spelt in by_key.items() if len(set(spelt)) > 1}
    assert merged <= {name_key("perioral dermatitis")}


def test_identifiers_agree_across_sources():
    assert curie("UMLS_CUI:C0018923") == curie("C0018923") == curie("umls:C0018923")
    assert curie("MSH:D006394") == curie("http://id.nlm.nih.gov/mesh/D006394") == "MESH:D006394"
    assert curie("007", "icd") == "ICD:007"
