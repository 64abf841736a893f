"""Names that are probably about the same thing. They are offered to the user, and never counted.

>>> same_meaning("bleeding", ["breast feeding", "haemorrhage"])
['haemorrhage']
>>> related("kidney failure", ["renal failure acute", "device failure", "anuria"])
['renal failure acute', 'anuria']
>>> stems("pitavastatin")
frozenset({'vastatin'})

The word lists are in `ontologies/related.toml`.
"""

import re
import tomllib
from collections.abc import Collection, Iterable
from functools import lru_cache
from importlib.resources import files

from causalstory.concepts.names import name_key

__all__ = ["EVERYDAY_NAMES", "likeness", "related", "same_meaning", "stems"]

_LISTS = tomllib.loads(files("causalstory.ontologies").joinpath("related.toml").read_text("utf-8"))
# Other languages end the same name in -e, -a or -um.
_STEMS = {stem: re.compile(rf"(?:{stem})(?:e|a|um)?$") for stem in _LISTS["stems"]}
_QUALIFIERS = frozenset(map(name_key, _LISTS["qualifiers"]))
_WORDS = {name_key(o): name_key(word) for word, others in _LISTS["words"].items() for o in others}
_LAY = {lay: term for term, names in _LISTS["lay"].items() for lay in names}
EVERYDAY_NAMES = (*_LAY, *(other for others in _LISTS["words"].values() for other in others))
# "Colitis" is found in "enterocolitis", but "rash" not in "crash".
_SHORTEST_ENDING = 7


@lru_cache(maxsize=1 << 16)
def _meaning(name: str) -> frozenset[str]:
    return frozenset(_WORDS.get(word, word) for word in name_key(name).split())


@lru_cache(maxsize=1 << 16)
def _core(name: str) -> frozenset[str]:
    """What is left of "blood loss" without its qualifier would be any decrease."""
    core = _meaning(name) - _QUALIFIERS
    return _meaning(name) if core <= {"increased", "decreased"} else core


_TERM_OF_LAY = {_meaning(lay): term for lay, term in _LAY.items()}
_CHANGED_BY_A_WORD = frozenset(map(_meaning, _LISTS["changed_by_a_word"]))
_AKIN = {_core(term): others for term, others in _LISTS["akin"].items()}


def same_meaning(name: str, terms: Iterable[str]) -> list[str]:
    """The terms that say what the name says, in medical words or with a qualifier."""
    meant = _TERM_OF_LAY.get(_meaning(name), name)
    found = [term for term in terms if _core(term) in (_core(meant), _core(name))]
    return sorted(found, key=lambda t: (_meaning(t) != _meaning(meant), len(_meaning(t))))


def related(name: str, terms: Collection[str]) -> list[str]:
    """The terms that hold the name's words or name something akin, and then the broader ones."""
    core = _core(_TERM_OF_LAY.get(_meaning(name), name))
    wanted = [core, *map(_meaning, _AKIN.get(core, ()))] if core else []
    close = [term for term in terms if any(_holds(term, each) for each in wanted)]
    broader = (term for term in terms if _core(term) < core and term not in close)
    return close + [term for term in broader if not _is_vague(term)]


def likeness(one: str, other: str) -> float:
    """From 0 to 1: the share of their words that two terms have in common, or half if related."""
    shared = len(_core(one) & _core(other)) / max(len(_core(one) | _core(other)), 1)
    return max(shared, 0.5 if related(one, [other]) or related(other, [one]) else 0)


def stems(drug: str) -> frozenset[str]:
    """The stems, such as -sartan, that mark the drug's family."""
    words = re.findall("[a-z]+", drug.lower())
    return frozenset(stem for stem, ending in _STEMS.items() if any(map(ending.search, words)))


def _is_vague(term: str) -> bool:
    """Such as "lung disorder", which shares only its organ with pulmonary embolism."""
    is_of_an_organ = len(_core(term)) == 1 and not _meaning(term).isdisjoint(
        ("disorder", "disease")
    )
    return is_of_an_organ or _core(term) in _CHANGED_BY_A_WORD


def _holds(term: str, core: frozenset[str]) -> bool:
    if core in _CHANGED_BY_A_WORD:
        return _core(term) == core
    words = _meaning(term)
    return all(
        len(missing) >= _SHORTEST_ENDING and any(word.endswith(missing) for word in words)
        for missing in core - words
    )
