"""UMLS `MRCONSO.RRF`: English names for each CUI, and the codes that other sources know it by.

A full release has millions of names, so they stay in columns and never become Python objects.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from causalstory.concepts.entries import entry_table, row_digests
from causalstory.concepts.identifiers import curie
from causalstory.concepts.names import tidy
from causalstory.errors import LimitError
from causalstory.files.reading import checksum, read_text_blocks
from causalstory.kg.importers.blocks import bare, layout_of, read_blocks
from causalstory.kg.source import Source, source_name

__all__ = ["MAX_NAMES", "read_mrconso", "recognises"]

log = logging.getLogger(__name__)

MAX_NAMES = 20_000_000

_COLUMNS = [
    *("CUI", "LAT", "TS", "LUI", "STT", "SUI", "ISPREF", "AUI", "SAUI", "SCUI", "SDUI"),
    *("SAB", "TTY", "CODE", "STR", "SRL", "SUPPRESS", "CVF"),
]
_USED = ["CUI", "TS", "STT", "ISPREF", "SAB", "TTY", "CODE", "STR", "LAT", "SUPPRESS"]
_ROW = re.compile(r"^C\d{7}([|,;\t])[A-Z]{3}\1\w\1", re.MULTILINE)
_ENGLISH = re.compile(r'ENG"? *[|,;\t] *"?[PSps]\b')
_IS_SOUND = (
    pc.match_substring_regex(pc.field("CUI"), r"^C\d{7}$")
    & pc.match_substring_regex(pc.field("LAT"), "^[A-Z]{3}$")
    & pc.field("SUPPRESS").isin(["N", "O", "E", "Y", ""])
    & (pc.field("STR") != "")
)
_IS_USED = (pc.field("LAT") == "ENG") & pc.field("SUPPRESS").isin(["N", ""])
# Only a code's own heading means the same as its CUI: MeSH files narrower terms under one code.
_HEADINGS = ["MSH MH", "MSH NM", "RXNORM IN", "SNOMEDCT_US PT", "MDR PT", "NCI PT"]
_HEADINGS += ["DRUGBANK IN", "ICD10CM PT", "ICD9CM PT"]


def recognises(opening: str) -> bool:
    return bool(_ROW.search(bare(opening)))


def read_mrconso(path: Path) -> Source:
    _check_size(path)
    skipped: Counter[str] = Counter()
    blocks = [(_names(atoms), _codes(atoms)) for atoms in _atoms(path, skipped)]
    names, codes = (pd.concat(parts, ignore_index=True) for parts in zip(*blocks, strict=True))
    del blocks
    # Spellings that differ only in what `name_key` ignores are one name, and the best is kept.
    best_first = np.argsort(~names.pop("is_preferred").to_numpy(), kind="stable")
    names = names.take(best_first[~names[["cui", "digest"]].take(best_first).duplicated()])
    names["role"] = _roles(names["cui"].duplicated(), "synonym", "name")
    codes = codes.drop_duplicates()
    # A code that UMLS gives to two of its concepts identifies neither.
    codes["role"] = _roles(codes["digest"].duplicated(keep=False), "xref", "id")
    cuis = np.unique(names["cui"])
    own = _identifiers(cuis, "UMLS:C" + pd.Series(cuis).astype("str").str.zfill(7))
    parts = [own.assign(role="id"), names, codes]
    entries = entry_table(part.assign(entry=cuis.searchsorted(part["cui"])) for part in parts)
    return Source.of_names(source_name(path), "UMLS MRCONSO", checksum(path), entries, skipped)


def _check_size(path: Path) -> None:
    """Counting takes seconds, where reading up to the limit would take minutes."""
    counts = accumulate(len(re.findall(_ENGLISH, block)) for block in read_text_blocks(path))
    if any(count > MAX_NAMES for count in counts):
        raise LimitError(
            f"{path.name} has more than {MAX_NAMES:,} English names, which is the limit. "
            "Keep only the rows of the vocabularies (SAB) that you need."
        )


def _atoms(path: Path, skipped: Counter[str]) -> Iterator[pd.DataFrame]:
    """The rows in use, a block at a time."""
    total = 0
    for block in read_blocks(path, layout_of(path, _COLUMNS, _USED), _USED, skipped):
        sound = block.filter(_IS_SOUND)
        atoms = sound.filter(_IS_USED).to_pandas()
        skipped["corrupt, with a malformed CUI, language, name or flag"] += len(block) - len(sound)
        skipped["suppressed or not in English"] += len(sound) - len(atoms)
        total += len(atoms)
        log.info("Reading %s: %s names", path.name, f"{total:,}")
        yield atoms.assign(cui=atoms["CUI"].str[1:].astype("int32"))


def _names(atoms: pd.DataFrame) -> pd.DataFrame:
    is_preferred = (atoms["TS"] + atoms["STT"] + atoms["ISPREF"]).str.upper() == "PPFY"
    names = pd.DataFrame({"cui": atoms["cui"], "is_preferred": is_preferred})
    texts = list(map(tidy, atoms["STR"].tolist()))
    return names.assign(text=pd.array(texts, "str"), digest=row_digests("name", texts))


def _codes(atoms: pd.DataFrame) -> pd.DataFrame:
    headings = atoms[(atoms["SAB"] + " " + atoms["TTY"]).str.upper().isin(_HEADINGS)]
    codes = pd.Series(map(curie, headings["CODE"].tolist(), headings["SAB"].tolist()), dtype="str")
    return _identifiers(headings["cui"].to_numpy(), codes)


def _identifiers(cuis: np.ndarray, codes: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"cui": cuis, "text": codes, "digest": row_digests("id", codes.tolist())})


def _roles(holds: pd.Series, then: str, otherwise: str) -> pd.Categorical:
    return pd.Categorical.from_codes(holds.to_numpy("int8"), [otherwise, then])
