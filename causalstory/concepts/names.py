"""When two spellings are one name.

>>> name_key("Haemorrhage, Gastro-intestinal") == name_key("gastrointestinal_hemorrhage")
True
>>> ingredients("AMLODIPINE BESYLATE\\\\POTASSIUM CHLORIDE")
('amlodipine', 'potassium chloride')

The word lists are in `ontologies/names.toml`. Synonyms are knowledge, and live in the graph.
"""

import re
import tomllib
import unicodedata
from functools import lru_cache
from importlib.resources import files

__all__ = ["ingredients", "name_key", "sounds_generic", "tidy"]

_RULES = tomllib.loads(files("causalstory.ontologies").joinpath("names.toml").read_text("utf-8"))
_ELECTROLYTES = frozenset(_RULES["electrolytes"])
_SALTS = frozenset(_RULES["salts"]) | _ELECTROLYTES
_KEEPS_SALT = frozenset(_RULES["keeps_salt"])
_ORDERING_WORDS = frozenset(_RULES["ordering_words"])
_OPPOSITES = frozenset(_RULES["opposites"])
_AFTER_A_COMMA = "|".join(_RULES["after_a_comma"])
_SPELLING = [(re.compile(pattern), form) for pattern, form in _RULES["spelling"]]
_PREFIX = re.compile(rf"\b({'|'.join(_RULES['prefixes'])})[-_ ](?=[a-z]{{3}})")

# No drug has a shorter name than this, while "max", "low" and "total" come before "sodium".
_SHORTEST_DRUG_NAME = 6
# It takes four words to pair two things with two qualifiers, and so to swap them.
_MOST_WORDS_IN_ANY_ORDER = 3
_RESPELT = {"α": " alpha ", "β": " beta ", "γ": " gamma ", "δ": " delta ", "≤": " <= ", "≥": " >= "}
_RESPELT |= dict.fromkeys("®™©", " ") | dict.fromkeys("’´", "'") | dict.fromkeys("‐‑‒–—−⁻", "-")
# In other scripts a mark makes another letter: Russian й, or Japanese が.
_ACCENT = re.compile("(?<=[a-z\u03b1-\u03c9])[\u0300-\u036f]+")
_POSSESSIVE = re.compile(r"['^`]s\b")
_WORD = re.compile(
    r"[a-z0-9\x80-\U0010ffff]+|[+#]|[<>]=?|!="
    r"|-(?=$|[/),;+]| (?!and |or |to ))(?<! -(?= ))"  # a minus, as in "HER2-", but no dash
    r"|(?<![\w)])-(?=\d)"
)
_PLURAL = re.compile(r"(?<=[a-z]{3}[^sui])s$|(?<=ss)es$")

_BETWEEN_INGREDIENTS = re.compile(
    r"[\\|;]| [+&] | w/ ?| and/or |(?<=[a-z]{4}) ?[/+] ?(?=[a-z]{4})"
    r"|(?<=[a-z]{6}) ?/ ?(?=hctz\b)"
)
# These also occur inside one name: "estrogens, conjugated", "hair, skin and nails".
_IN_A_LIST = re.compile(
    rf"(?:,? (?:and|with) |, (?!(?:{_AFTER_A_COMMA})\b)|(?<!/\w) ?/ ?(?=[a-z]{{6}}))(?![^()]*\))"
)
_GENERIC_STEM = re.compile(
    r"[a-z]{3}(?:ine|ide|ate|one|ole|ol|in|pril|sartan|triptan|mab|cept|nib|vir|pam|lam|fen|fenac"
    r"|coxib|icam|grel|ium|ase|phen|phan|penem|actam|oprim|dopa|stat|caftor|bital|xil)\b"
    r"(?<!migraine)(?<!protein)| acid\b"
)
_NOT_THE_NAME = re.compile(
    r"/\d{6,}/?"  # a WHO Drug record number
    r"| \d[\d.,]* ?(?:mg|mcg|g|iu|%)(?:/(?:\d[\d.]* ?)?[a-z]{1,4}\d?)*(?=[ ,;/\\]|$)"  # a strength
    r"|(?<=mab|ept|tim|tin|lfa|can|cel|vec)-[a-z]{4}\b"  # the suffix of a biological product
)


@lru_cache(maxsize=1 << 18)
def name_key(text: str) -> str:
    """A key for comparing names, not for showing.

    It ignores case, accents, punctuation, plurals, British or American spelling, a drug's salt,
    and the order of words unless that order carries meaning. It keeps signs, such as + and ↓.
    """
    plain = text.casefold() if text.isascii() else _simplified(text)
    upright = " ".join(reversed(_POSSESSIVE.sub("", plain).split(", ")))
    words = _without_salt(_WORD.findall(_PREFIX.sub(r"\1", upright)))
    return " ".join(_in_one_order([_one_spelling(word) for word in words])) or plain.strip()


@lru_cache(maxsize=1 << 18)
def ingredients(text: str) -> tuple[str, ...]:
    """A product's active ingredients: split, in lower case, and freed of salts and strengths."""
    parts = _BETWEEN_INGREDIENTS.split(_NOT_THE_NAME.sub("", " ".join(text.lower().split())))
    names = (
        " ".join(_without_salt(name.strip(" .,").removeprefix("and ").split()))
        for part in parts
        for name in _items(part)
    )
    return tuple(dict.fromkeys(name for name in names if name))


def sounds_generic(name: str) -> bool:
    """Whether a word of this lower-case name ends as the names of substances do."""
    return bool(_GENERIC_STEM.search(name))


def tidy(text: str) -> str:
    """A name for showing: on one line, with plain single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _items(text: str) -> list[str]:
    """FDA writes "butalbital, acetaminophen, and caffeine". The items must sound like drugs."""
    items = _IN_A_LIST.split(text)
    if len(items) == 1:
        return items
    is_plain = ", and " in text or (len(items) == 2 and ", " not in text)
    endings = (" ".join(["", *_without_salt(item.split())[-1:]]) for item in items)
    is_list = sum(map(sounds_generic, endings)) >= (1 if is_plain else max(2, len(items) / 2))
    return items if is_list and all(len(item) > 1 for item in items) else [text]


def _simplified(text: str) -> str:
    """In lower case, less Latin and Greek accents, with each sign as a word of its own."""
    letters = unicodedata.normalize("NFKD", "".join(map(_character, text)).casefold())
    return "".join(map(_character, unicodedata.normalize("NFC", _ACCENT.sub("", letters).lower())))


@lru_cache(maxsize=1 << 12)
def _character(character: str) -> str:
    if character.isascii() or character in _RESPELT:
        return _RESPELT.get(character, character)
    if (plain := unicodedata.normalize("NFKC", character)).isascii():
        return plain
    category = unicodedata.category(character)[0]
    return character if category in "LMN" else f" {character} " if category == "S" else " "


def _without_salt(words: list[str]) -> list[str]:
    end = len(words)
    while end > 1 and words[end - 1] in _SALTS:
        end -= 1
    if end == len(words):
        return words
    last = words[end - 1]
    is_lettered = end > 1 and len(last) == 1 and last.isalpha()  # penicillin V potassium
    is_short = len(last) < _SHORTEST_DRUG_NAME and not is_lettered
    is_measurement = words[end] in _ELECTROLYTES and is_short
    if last in _SALTS or last in _KEEPS_SALT or is_measurement:
        return [word for word in words if not _is_water(word)] or words
    return words[:end]


def _is_water(word: str) -> bool:
    return word == "anhydrous" or (word.endswith("hydrate") and word != "hydrate")


@lru_cache(maxsize=1 << 18)
def _one_spelling(word: str) -> str:
    word = _RULES["american"].get(word, word)
    word = word[:-3] + "y" if len(word) > 5 and word.endswith("ies") else _PLURAL.sub("", word)
    for pattern, form in _SPELLING:
        word = pattern.sub(form, word)
    return word


def _in_one_order(words: list[str]) -> list[str]:
    """In a long name only its end may come first: "type 2 diabetes mellitus"."""
    if len(words) < 2 or _order_matters(words):
        return words
    if len(words) <= _MOST_WORDS_IN_ANY_ORDER and "ratio" not in words:
        return sorted(words)
    return min(words[start:] + words[:start] for start in range(len(words)))


def _order_matters(words: list[str]) -> bool:
    """It always does in another script, whose linking words and opposites are not listed."""
    labels = sum(len(word) <= 2 or not word.isalpha() for word in words)
    if labels > 1 or not _ORDERING_WORDS.isdisjoint(words):
        return True
    # In "low density lipoprotein increased" only one of them qualifies anything.
    if len(_OPPOSITES.intersection(words)) > 1 + ("density" in words):
        return True
    return not all(word.isascii() or unicodedata.category(word[0])[0] == "S" for word in words)
