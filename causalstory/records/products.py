"""From what a reporter wrote to active ingredients.

A drug row names a product and, usually, its substance. Where the substance is missing, as in
every FAERS quarter before 2014 Q3, it is taken from the rows that give both for the same product
name. Failing that, the name itself is kept, less its dose and form.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from causalstory.concepts.names import ingredients, name_key, sounds_generic

__all__ = ["CLEANED", "UNSPECIFIED", "IngredientMap", "bare_name"]

_REPORTED = "reported"
_LOOKED_UP = "from other reports"
CLEANED = "cleaned product name"
UNSPECIFIED = "unspecified ingredient"

_Names = tuple[str, str]
"""A product and its substance; either may be empty."""

_Use = tuple[str, tuple[str, ...], int]
"""A product, the ingredients that some rows give for it, and the number of those rows."""

# A table with a row for each ingredient lists those of a combination about equally often.
_AS_OFTEN = 0.75
_NO_NAME = re.compile(r"(?:unk(?:nown)?|unspecified)(?: (?:drug|ingredient|medication)s?)?|\W*")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]?")
# A brand's device or strength. "PM", "D" and "HCT" add an ingredient, and so stay in the name.
_PRESENTATION = (
    r"diskus|disc|hfa|ellipta|respimat|handihaler|turbuhaler|evohaler|(?:flex|kwik)?pen|solostar"
    r"|flextouch|sureclick|odt|ds|forte|consta|sustenna|depot|(?:extra|regular|maximum) strength"
)
_ENDS_IN_PRESENTATION = re.compile(rf" (?:{_PRESENTATION})$|/\d{{6,}}$")
_DOSE_OR_FORM = re.compile(
    r" (?:\d[\d.,/-]* ?(?:mg|mcg|ug|g|gm|ml|iu|meq|units?)\b|\d[\d.,]* ?%|(?<!\b\w )\d\d+\b|/\d"
    r"|(?:tab(?:let)?s?|cap(?:sule|let)?s?|inj(?:ection|ectable)?|infusion|solution|suspension"
    r"|syrup|elixir|cream|ointment|gel|patch|spray|drops|powder|inhaler|inhalation|oral|nasal"
    r"|topical|ophthalmic|transdermal|intravenous|film|(?:extended|delayed|sustained)[ -]release"
    rf"|er|xr|xl|sr|cr|ec|usp|bp|nos|{_PRESENTATION})\b).*"
)


class IngredientMap:
    """The ingredients of every product and substance that some drug rows name."""

    def __init__(self, drug_tables: Iterable[pd.DataFrame]) -> None:
        rows: Counter[_Names] = Counter()
        for drugs in drug_tables:
            codes, names = _distinct_names(drugs)
            counts = np.bincount(codes, drugs.get("rows")).astype(int)  # A row may stand for many.
            for pair, count in zip(names, counts.tolist(), strict=True):
                rows[pair] += count
        self._found = {pair: (found, _REPORTED) for pair in rows if (found := _reported(*pair))}
        for pair, found in _brands_given_as_substance(self._uses(rows), rows).items():
            self._found[pair] = found, _LOOKED_UP
        self._products = _compositions(self._uses(rows))
        if unreported := rows.keys() - self._found.keys():
            known = {part for found, _ in self._found.values() for part in found}
            lookup = _ProductLookup(self._products, known)
            for product, substance in unreported:
                found, how = lookup.find(product)
                # A drug that nobody could name was still taken, so its report stays in.
                unnamed = (UNSPECIFIED,) if product or substance else ()
                self._found[product, substance] = (found or unnamed, how)
        self._replace_brands()
        self._spelling = _commonest_spellings((self._found[pair][0], rows[pair]) for pair in rows)

    def _replace_brands(self) -> None:
        """Splitting "tylenol/aspirin" leaves a brand, which no other product has as ingredient."""
        substances = {
            name
            for pair, (found, _) in self._found.items()
            for name in found
            if name not in pair[0]
        }
        names = {name for found, _ in self._found.values() for name in found}
        brands = {
            name: self._products[name]
            for name in (names - substances) & self._products.keys()
            if name_key(name) not in map(name_key, self._products[name])
        }
        for pair, (found, how) in self._found.items():
            if how != _LOOKED_UP and not brands.keys().isdisjoint(found):
                parts = (part for name in found for part in brands.get(name, (name,)))
                self._found[pair] = tuple(dict.fromkeys(parts)), _LOOKED_UP

    def _uses(self, rows: Counter[_Names]) -> list[_Use]:
        return [(pair[0], found, rows[pair]) for pair, (found, _) in self._found.items() if pair[0]]

    def products(self) -> dict[str, tuple[str, ...]]:
        """The ingredients most often reported for each product name."""
        return self._products

    def expand(self, drugs: pd.DataFrame) -> tuple[pd.DataFrame, int]:
        """A row for each ingredient of each drug row, and the number of rows that name none."""
        codes, names = _distinct_names(drugs)
        found = [self._found[pair] for pair in names]
        sizes = np.array([len(parts) for parts, _ in found], dtype=np.intp)
        ingredient = _categorical([self._spelling[part] for parts, _ in found for part in parts])
        mapping = _categorical([how for parts, how in found for _ in parts])

        repeats = sizes[codes]
        row = np.repeat(np.arange(len(drugs)), repeats)
        place_in_row = np.arange(len(row)) - (np.cumsum(repeats) - repeats)[row]
        part = (np.cumsum(sizes) - sizes)[codes[row]] + place_in_row
        expanded = drugs.drop(columns=["product", "substance"]).iloc[row].reset_index(drop=True)
        return (
            expanded.assign(ingredient=ingredient[part], mapping=mapping[part]),
            int((repeats == 0).sum()),
        )


class _ProductLookup:
    """What the rows that name a substance say about the rows that do not."""

    def __init__(self, products: Mapping[str, tuple[str, ...]], known: set[str]) -> None:
        self._exact, self._known = products, known
        self._bare = {bare_name(product): found for product, found in products.items()}
        self._bare |= {name: self._exact[name] for name in self._bare.keys() & self._exact.keys()}

    def find(self, product: str) -> tuple[tuple[str, ...], str]:
        if product in self._exact and _named(product):
            return self._exact[product], _LOOKED_UP
        bare = bare_name(product)
        bracketed = [bare_name(text) for text in _BRACKETED.findall(product)]
        for name in (*bracketed, bare, bare.replace("-", "|")):
            if _named(name) and self._known.issuperset(_named(name)):
                return _named(name), CLEANED
        if bare in self._bare and _named(bare):
            return self._bare[bare], _LOOKED_UP
        return _named(next(_generic_names(bare, bracketed), bare)), CLEANED


def _generic_names(bare: str, bracketed: Sequence[str]) -> Iterator[str]:
    """Brackets hold the ingredient in `Prozac (fluoxetine)`, but not in `aspirin (Bayer)`."""
    for name in bracketed:
        if not bare or (sounds_generic(name) and not _DOSE_OR_FORM.match(f" {name}")):
            yield name


def bare_name(product: str) -> str:
    """A product's name without brackets, dose or form."""
    words = " ".join(_BRACKETED.sub(" ", product).replace(")", " ").split())
    # In "acetaminophen 325 mg and codeine 30 mg" a dose ends one ingredient, and not the name.
    parts = ingredients("|".join(_DOSE_OR_FORM.sub("", part) for part in ingredients(words)))
    if len(parts) > 1 and all(map(sounds_generic, parts)):
        return "|".join(parts)
    return _DOSE_OR_FORM.sub("", words).strip(' .,-"')


@lru_cache(maxsize=2**16)
def _named(text: str) -> tuple[str, ...]:
    return tuple(part for part in ingredients(text) if not _NO_NAME.fullmatch(part))


def _reported(product: str, substance: str) -> tuple[str, ...]:
    """A table may repeat the product's name where it knows no substance: "advair diskus"."""
    return _named(_ENDS_IN_PRESENTATION.sub("", product) if product == substance else substance)


def _compositions(uses: Iterable[_Use]) -> dict[str, tuple[str, ...]]:
    """Each product's ingredients, the commonest products last."""
    told: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    spelt: dict[tuple[str, ...], tuple[str, ...]] = {}
    most: Counter[str] = Counter()  # Not summed, as one product may hold two salts of a drug.
    for product, found, n_rows in sorted(uses):
        most[product] = max(most[product], n_rows)
        told[product][spelt.setdefault(tuple(sorted(map(name_key, found))), found)] += n_rows
    products = {}
    for product in sorted(told, key=lambda name: told[name].total()):
        counts = told[product]
        if all(len(found) == 1 for found in counts):
            enough = _AS_OFTEN * most[product]
            products[product] = tuple(name for (name,), n in counts.items() if n >= enough)
        else:
            products[product] = counts.most_common(1)[0][0]
    return products


def _brands_given_as_substance(
    uses: Iterable[_Use], rows: Counter[_Names]
) -> dict[_Names, tuple[str, ...]]:
    """Rows that only repeat a brand, whose ingredients at least half as many other rows give."""
    told = [
        (_ENDS_IN_PRESENTATION.sub("", product), found, n_rows)
        for product, found, n_rows in uses
        if (product, product) not in rows or found != _reported(product, product)
    ]
    substances = {name for _, found, _ in told for name in found}
    repeated = {pair: _ENDS_IN_PRESENTATION.sub("", pair[0]) for pair in rows if pair[0] == pair[1]}
    brands = {name for name in repeated.values() if not sounds_generic(name)} - substances
    told = [use for use in told if use[0] in brands]
    made_of, support = _compositions(told), Counter[str]()
    for name, _, n_rows in told:
        support[name] = max(support[name], n_rows)
    return {
        pair: made_of[name] for pair, name in repeated.items() if 2 * support[name] >= rows[pair]
    }


def _distinct_names(drugs: pd.DataFrame) -> tuple[np.ndarray, list[_Names]]:
    """Each row's position in a list of the pairs of names that occur."""
    product, substance = drugs["product"].cat, drugs["substance"].cat
    products, substances = (["", *column.categories.tolist()] for column in (product, substance))
    joint = (product.codes.astype(np.int64) + 1) * len(substances) + substance.codes + 1
    codes, pairs = pd.factorize(joint.to_numpy())
    places = (divmod(pair, len(substances)) for pair in pairs.tolist())
    return codes, [(products[first], substances[second]) for first, second in places]


def _commonest_spellings(uses: Iterable[tuple[Sequence[str], int]]) -> dict[str, str]:
    """Send `aciclovir` and `acyclovir` to whichever of them is written more often."""
    counts: Counter[str] = Counter()
    for names, rows in uses:
        for name in names:
            counts[name] += rows
    chosen: dict[str, str] = {}
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: chosen.setdefault(name_key(name), name) for name in ranked}


def _categorical(values: Sequence[str]) -> pd.Categorical:
    return pd.Categorical(pd.array(values, dtype="str"))
