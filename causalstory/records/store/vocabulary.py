"""The ingredients, indications and reactions of a whole store, with their name keys.

A part keeps only what its reporters wrote. Which ingredients that means is settled here, over all
parts, so an old quarter's brand names profit from a later quarter's substances.
"""

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from causalstory.concepts.entries import key_rules
from causalstory.concepts.names import name_key
from causalstory.records.products import IngredientMap
from causalstory.records.store.cache import Arrays, digest_of, from_json, to_json
from causalstory.records.store.part import codes_of, sorted_codes, whole
from causalstory.records.store.report_store import ReportStore

__all__ = ["TABLE_OF", "Vocabulary", "code_digest", "store_digest", "vocabulary"]

logger = logging.getLogger(__name__)

TABLE_OF = {"ingredient": "drugs", "indication": "drugs", "reaction": "reactions"}


class Vocabulary:
    """An *entry* is what a row says: a term, or a product with its substance.

    An entry stands for one or more *spellings*, and each spelling has the number of its name key.
    The last entry stands for none, so that the code -1 of an empty cell leads to it.
    """

    def __init__(self, column: str, arrays: Arrays) -> None:
        self.column, self.arrays = column, arrays
        self.starts, self.spelling, self.key = (arrays[n] for n in ("starts", "spelling", "key"))

    def entries(self, part: int, codes: np.ndarray) -> np.ndarray:
        """The entry for each of a part's own codes."""
        first, last = self.arrays["part_starts"][part : part + 2]
        own = self.arrays["entries"][first:last]
        if self.column != "ingredient":
            own = np.append(own, np.int32(len(self.starts) - 2))
        return own.take(codes)

    def codes(self, table: pa.Table) -> np.ndarray:
        """A part's own code for each row of its table."""
        if self.column == "ingredient":
            return np.asarray(table["name"])
        return codes_of(whole(table[self.column]))

    @cached_property
    def spellings(self) -> list[str]:
        return cast(list[str], to_json(self.arrays["spellings"]))

    @cached_property
    def keys(self) -> list[str]:
        return cast(list[str], to_json(self.arrays["keys"]))

    @cached_property
    def spelling_array(self) -> pa.Array:
        return pa.array(self.spellings, pa.string())

    @cached_property
    def products(self) -> dict[str, tuple[str, ...]]:
        return {name: tuple(parts) for name, parts in to_json(self.arrays["products"]).items()}

    @cached_property
    def entry_keys(self) -> sparse.csr_array:
        """Entry × key."""
        content = np.ones(len(self.spelling), bool), self.key[self.spelling], self.starts
        return sparse.csr_array(content, shape=(len(self.starts) - 1, len(self.keys)))


def vocabulary(store: ReportStore, column: str) -> Vocabulary:
    if column not in store.held:
        build: Callable[[], Arrays] = (
            (lambda: _ingredients(store))
            if column == "ingredient"
            else lambda: _terms(store, column)
        )
        rules = key_rules(), code_digest("products")
        store.held[column] = Vocabulary(column, store.cached((column, rules), build))
    return cast(Vocabulary, store.held[column])


def store_digest(store: ReportStore) -> str:
    """Covers the reports and what their names mean. New rules that change no name leave it be."""
    return digest_of(store.id, *(vocabulary(store, c).arrays["digest"].item() for c in TABLE_OF))


@cache
def code_digest(name: str) -> str:
    """Of a module or package in `records`, whose cached answers go stale when it changes."""
    home = files("causalstory.records")
    modules = (home / name).iterdir() if (home / name).is_dir() else [home / f"{name}.py"]
    return digest_of(*sorted(file.read_bytes() for file in modules if file.is_file()))


def _terms(store: ReportStore, column: str) -> Arrays:
    own = [whole(part.tables[TABLE_OF[column]][column]).dictionary for part in store.parts]
    terms = sorted_codes(pa.chunked_array(own, pa.string()))
    spellings = terms.dictionary.to_pylist()
    sizes, spelling = np.ones(len(spellings), int), np.arange(len(spellings))
    return _arrays(list(map(len, own)), codes_of(terms), sizes, spelling, spellings)


def _ingredients(store: ReportStore) -> Arrays:
    logger.info("Finding the ingredients of each product")
    own = [part.tables["names"] for part in store.parts]
    written = pa.concat_tables(own)
    product, substance = (sorted_codes(written[name]) for name in ("product", "substance"))
    pair = (codes_of(product) + 1).astype(np.int64) << 32 | codes_of(substance) + 1
    _, first, entries = np.unique(pair, return_index=True, return_inverse=True)
    names = pa.table({"product": product.take(first), "substance": substance.take(first)})
    rows = np.bincount(entries, np.asarray(written["rows"]), len(first))
    frame = names.to_pandas().assign(rows=rows, entry=np.arange(len(first)))
    meanings = IngredientMap([frame])
    found, _ = meanings.expand(frame)
    ingredient, mapping = (pd.Categorical(found[name]) for name in ("ingredient", "mapping"))
    return _arrays(
        list(map(len, own)),
        entries,
        np.bincount(found["entry"], minlength=len(first)),
        ingredient.codes,
        ingredient.categories.tolist(),
        mapping=mapping.codes,
        mappings=from_json(mapping.categories.tolist()),
        products=from_json(meanings.products()),
    )


def _arrays(
    codes_per_part: Sequence[int],
    entries: np.ndarray,
    spellings_per_entry: np.ndarray,
    spelling: np.ndarray,
    spellings: list[str],
    **more: np.ndarray,
) -> Arrays:
    each = pa.array([name_key(name) for name in spellings], pa.string())
    keys = pc.unique(each).sort()
    arrays = {
        "part_starts": np.cumsum([0, *codes_per_part]),
        "entries": entries.astype(np.int32),
        "starts": np.cumsum(np.concatenate([[0], spellings_per_entry, [0]])).astype(np.int32),
        "spelling": spelling.astype(np.int32),
        "key": np.asarray(pc.index_in(each, keys), np.int32),
        "spellings": from_json(spellings),
        "keys": from_json(keys.to_pylist()),
        **more,
    }
    digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values()))
    return arrays | {"digest": np.array(digest.hexdigest())}
