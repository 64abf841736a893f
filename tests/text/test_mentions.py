import random

import pytest

from causalstory.concepts.names import name_key
from causalstory.text.mentions import Lexicon
from tests.text.helpers import LEXICON

BLEED = "gastrointestinal haemorrhage"


def concepts(text, lexicon=LEXICON):
    return [mention.concept for _, mentions in lexicon.read(text) for mention in mentions]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GASTROINTESTINAL HEMORRHAGES", [BLEED]),
        ("a gastro-intestinal\nhaemorrhage", [BLEED]),
        ("acute kidney injury", ["acute kidney injury"]),
        ("Crohn’s disease, or Crohn disease", ["Crohn's disease"] * 2),
        ("chest pain", ["chest pain"]),
        ("hit on the chest. Pain followed", ["pain"]),
        ("diclofenac sodium lowered sodium", ["diclofenac", "sodium"]),
        ("aspirin/warfarin-induced ulcers", ["aspirin", "warfarin", "ulcer"]),
        ("heat stroke, diabetes insipidus and portal hypertension, then stroke", ["stroke"]),
        ("painting in Spain", []),
        ("renal and hepatic failure", ["renal failure", "hepatic failure"]),
        ("She has ALL and had an MI", ["leukaemia", "myocardial infarction"]),
        ("All walked 3 mi in all", []),
        ("REVIEWED ALL SYSTEMS", []),
        ("a vitamin, such as vitamin A", ["vitamin A"]),
    ],
)
def test_names(text, expected):
    assert concepts(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("AKI in rats. Acute kidney injury (AKI) is common.", ["acute kidney injury"] * 3),
        ("Ibuprofen (IBU; 200 mg). IBU-treated rats.", ["ibuprofen"] * 3),
        ("Motivational interviewing (MI) helps. MI is cheap.", []),
        ("Nonsteroidal anti-inflammatory drugs (NSAIDs). An NSAID.", ["NSAID"] * 2),
        ("Fever (UK) is common in the UK.", ["fever"]),
    ],
)
def test_abbreviations(text, expected):
    assert concepts(text) == expected


def test_an_abbreviation_belongs_to_its_document():
    assert concepts("Renal failure (RF).") == ["renal failure"] * 2
    assert concepts("RF was raised.") == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_of_two_concepts_is_reported_and_not_guessed(order):
    names = [
        ("cold", "common cold", "condition"),
        ("cold", "chronic lung disease", "condition"),
        ("stroke", "heat stroke", "condition"),
        ("stroke", "stroke", "condition"),
    ]
    lexicon = Lexicon(names[::order])
    assert lexicon.ambiguous == ("cold",)
    assert concepts("A cold, then a stroke", lexicon) == ["stroke"]


def test_agrees_with_trying_every_run_of_words():
    draw = random.Random(0)
    words = ["renal", "acute", "failure", "oedema", "edemas", "tumour", "tumors", "liver"]
    phrases = [" ".join(draw.choices(words, k=draw.randint(1, 4))) for _ in range(20)]
    by_key = {name_key(phrase): phrase for phrase in phrases}
    lexicon = Lexicon((name, name, "condition") for name in by_key.values())
    for _ in range(100):
        text = draw.choices([*words, "seen"], k=12)
        expected, start = [], 0
        while start < len(text):
            runs = {stop: name_key(" ".join(text[start:stop])) for stop in range(start + 1, 13)}
            stop = max((stop for stop, key in runs.items() if key in by_key), default=0)
            expected += [by_key[runs[stop]]] if stop else []
            start = stop or start + 1
        assert concepts(" ".join(text), lexicon) == expected
