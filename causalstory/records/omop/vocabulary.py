"""From what a user typed to records, and from records to names.

Only the concepts that the records use, and their ancestors, are fetched. Without vocabulary
tables, concept ids and source codes still work.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import ibis
import pandas as pd

from causalstory.concepts.names import name_key
from causalstory.errors import InputError, UnknownNameError
from causalstory.files.codes import case_codes
from causalstory.records.omop.database import Cdm
from causalstory.records.omop.design import Definition

__all__ = ["Terms", "Vocabulary"]

logger = logging.getLogger(__name__)

# The name keys of a name, its synonyms and its narrower terms.
Terms = Callable[[str], frozenset[str]]

_ICD_10 = re.compile(r"[A-Z]\d[0-9A-Z]{1,4}")
_DOTTED = re.compile(r"[A-Za-z]\d\w\d?\.\w+")
_ICD_9 = re.compile(r"\d{3,4}")
# A spreadsheet writes a longer number with an exponent.
_DIGITS_IN_CELL = 11
_CONCEPT_COLUMNS = ["concept_name", "concept_class_id", "standard_concept", "concept_code"]


@dataclass(frozen=True)
class _Match:
    """Records match by their concept, source concept or source code. `title` names a number."""

    terms: tuple[str, ...] = ()
    concepts: frozenset[int] = frozenset()
    sources: frozenset[int] = frozenset()
    codes: frozenset[str] = frozenset()
    title: str | None = None


class Vocabulary:
    def __init__(self, cdm: Cdm) -> None:
        self.cdm = cdm
        self._domains = {name: _Domain(cdm, name) for name in cdm.domains}

    def define(
        self, name: str, domains: Sequence[str], terms: Terms, parts: Sequence[str] = ()
    ) -> Definition:
        """The records of `parts`, or else of `name`, each from the first domain that has any."""
        self.cdm.require_records(domains[0])
        searched = [self._domains[domain] for domain in domains if domain in self._domains]
        typed = [part.strip() for part in parts or name.split("|")]
        found: dict[str, _Match] = {}
        records = []
        for domain in searched:
            tried = {part: domain.find(part, terms) for part in typed if part not in found}
            if matches := {part: match for part, match in tried.items() if match.terms}:
                found |= matches
                records.append(domain.records_of(matches.values()))
        unknown = [part for part in typed if part not in found]
        # An event's table of terms may well list some that these records lack.
        if unknown and not (parts and found):
            raise searched[0].unknown(unknown[0])
        if not parts:
            name = " or ".join(dict.fromkeys(found[part].title or part for part in typed))
        matched = sorted({term for match in found.values() for term in match.terms})
        return Definition(name, tuple(matched), ibis.union(*records), tuple(found))

    def labels(self, domain: str) -> pd.DataFrame:
        """A `name` and an `alias` for each `concept_id`. A drug has a row for each ingredient."""
        return self._domains[domain].labels

    def code_names(self, domain: str) -> dict[str, str]:
        """The name under which each source code is a variable, where it maps to no concept."""
        return self._domains[domain].code_names

    @cached_property
    def hierarchy(self) -> pd.DataFrame:
        """Conditions, ingredients and drug classes, as `KnowledgeGraph.add_concepts` takes them."""
        frames = [d.hierarchy() for name, d in self._domains.items() if name != "procedure"]
        joined = pd.concat(frames, ignore_index=True)
        return joined[~joined["name"].map(name_key).duplicated()]


class _Domain:
    def __init__(self, cdm: Cdm, name: str) -> None:
        self.cdm, self.name, self.records = cdm, name, cdm.records(name)

    @cached_property
    def used(self) -> pd.DataFrame:
        """Each combination of concept and source code that occurs, commonest first."""
        logger.info("Listing the %ss on record", self.name)
        keys = ["concept_id", "source_id", "code"]
        used = self.cdm.fetch(self.records.group_by(keys).aggregate(n=self.records.count()))
        used = used.sort_values(["n", *keys], ascending=[False, True, True, True])
        return used.assign(plain=_plain(used["code"].astype("str")))

    @cached_property
    def code_names(self) -> dict[str, str]:
        """Names are compared without case, so codes that differ only in it are numbered."""
        names = {code: code.strip().lower() for code in self.used["code"]}
        exact = case_codes(code.strip() for code in names)
        twins = defaultdict(list)
        for code in sorted(exact):
            twins[name_key(code)].append(code)
        shown = {
            code: f"{code} (form {number})" if len(alike) > 1 else code
            for alike in twins.values()
            for number, code in enumerate(alike, 1)
        }
        return {code: f"{self.name} code {shown.get(code.strip(), names[code])}" for code in names}

    @cached_property
    def concepts(self) -> pd.DataFrame:
        """The concepts in use and their ancestors, by id."""
        frame = pd.DataFrame(columns=["concept_id", *_CONCEPT_COLUMNS], dtype="str")
        if self.cdm.has("concept"):
            sources = self.records.select(concept_id="source_id").distinct()
            wanted = ibis.union(self._with_ancestors, sources)
            frame = self.cdm.fetch(self.cdm.table("concept").semi_join(wanted, "concept_id"))
        frame = frame[frame["concept_id"] != 0].dropna(subset="concept_name")
        frame = frame.sort_values(["concept_id", "concept_name"]).drop_duplicates("concept_id")
        names = frame["concept_name"].astype("str").str.strip().str.lower()
        return frame.assign(name=names, key=names.map(name_key)).set_index("concept_id")

    def find(self, typed: str, terms: Terms) -> _Match:
        """A concept id, or else a name, or else a source code. A prefix says which is meant."""
        prefix, _, rest = typed.partition(":")
        if prefix.lower() == "code":
            return self._by_code(rest)
        if prefix.lower() == "id":
            return self._by_id(rest.strip())
        ways = self._by_id, lambda text: self._by_name(terms(text)), self._by_code
        return next((match for way in ways if (match := way(typed)).terms), _Match())

    def records_of(self, found: Collection[_Match]) -> ibis.Table:
        wanted = {
            "concept_id": sorted({each for match in found for each in match.concepts}),
            "source_id": sorted({each for match in found for each in match.sources}),
            "code": sorted({each for match in found for each in match.codes}),
        }
        tests = [self.records[column].isin(values) for column, values in wanted.items() if values]
        return self.records.filter(ibis.or_(*tests)).select("person_id", "day", "last_day")

    def unknown(self, typed: str) -> InputError:
        problem = f"No {self.name} record of {self.cdm.store.name} matches {typed!r}."
        if self._may_have_been_a_number(typed):
            return InputError(
                f"{problem} The source codes seem to have been saved as numbers, which lose "
                "leading zeros and last digits. Export them as text, or give a concept id."
            )
        if self.concepts.empty:
            return InputError(f"{problem} With no concept names, give a concept id or source code.")
        if not self.cdm.has_hierarchy:
            problem += " With no concept_ancestor table, a concept covers none of its descendants."
        return UnknownNameError.among(problem, typed, self.concepts["name"])

    def _may_have_been_a_number(self, typed: str) -> bool:
        """Whether the records may hold this code as a spreadsheet leaves it: 389, or 6.3E+11."""
        code, codes = _plain_code(typed.removeprefix("code:")), self.used["plain"]
        if not code.isdecimal():
            return False
        if code.startswith("0") and not codes.str.startswith("0").any():
            return bool(codes.str.startswith(code.lstrip("0")).any())
        return len(code) > _DIGITS_IN_CELL and bool(codes.str.fullmatch(r"\d+E\+\d+").any())

    @cached_property
    def labels(self) -> pd.DataFrame:
        used = self.used[self.used["concept_id"] != 0].drop_duplicates("concept_id")
        frame = used[["concept_id"]].assign(shown=used["concept_id"], alias=used["plain"])
        if self.name == "drug" and self.cdm.has_hierarchy:
            table = self.cdm.table("concept")
            ingredients = table.filter(table.concept_class_id == "Ingredient")
            links = self._links_from(self._in_use).semi_join(
                ingredients, [("ancestor_concept_id", "concept_id")]
            )
            pairs = links.select(concept_id="descendant_concept_id", shown="ancestor_concept_id")
            rolled = self.cdm.fetch(pairs.distinct())
            unrolled = frame[~frame["concept_id"].isin(rolled["concept_id"])]
            frame = pd.concat([unrolled, rolled.assign(alias="")], ignore_index=True)
        ids = frame["shown"].astype("str")
        names = frame["shown"].map(self.concepts["name"]).astype("str")
        return frame.assign(name=names.fillna(f"{self.name} " + ids), id=ids).drop(columns="shown")

    def hierarchy(self) -> pd.DataFrame:
        concepts = self.concepts
        is_class = concepts["standard_concept"] == "C"
        if self.name == "drug":
            concepts = concepts[is_class | (concepts["concept_class_id"] == "Ingredient")]
        kinds = is_class[concepts.index].map({True: "drug_class", False: "drug"})
        frame = concepts[["name"]].assign(kind=kinds if self.name == "drug" else self.name)
        if not self.cdm.has_hierarchy:
            return frame
        links = self._links_from(self._with_ancestors)
        links = self.cdm.fetch(links.filter(links.min_levels_of_separation.fill_null(1) == 1))
        child, parent = links["descendant_concept_id"], links["ancestor_concept_id"]
        names = parent[child != parent].map(concepts["name"]).dropna().sort_values()
        return frame.assign(parents=names.groupby(child).agg("|".join))

    @property
    def _in_use(self) -> ibis.Table:
        return self.records.select("concept_id").distinct()

    @property
    def _with_ancestors(self) -> ibis.Table:
        if not self.cdm.has_hierarchy:
            return self._in_use
        ancestors = self._links_from(self._in_use).select(concept_id="ancestor_concept_id")
        return ibis.union(self._in_use, ancestors, distinct=True)

    def _links_from(self, concepts: ibis.Table) -> ibis.Table:
        links = self.cdm.table("concept_ancestor")
        return links.semi_join(concepts, [("descendant_concept_id", "concept_id")])

    def _by_id(self, typed: str) -> _Match:
        if not re.fullmatch(r"[1-9][0-9]{0,17}", typed):
            return _Match()
        return self._under([int(typed)])

    def _by_name(self, keys: frozenset[str]) -> _Match:
        named = self._under(self.concepts.index[self.concepts["key"].isin(keys)].tolist())
        written = self.used[self._code_keys.isin(keys - {""})]
        if named.terms:
            written = written[written["concept_id"] == 0]
        terms = (*named.terms, *written["code"].str.strip().str.lower())
        return replace(named, terms=terms, codes=frozenset(written["code"]), title=None)

    @cached_property
    def _code_keys(self) -> pd.Series:
        """Some databases have a name where the source code belongs."""
        codes = self.used["code"].astype("str")
        return codes.where(codes.str.contains("[A-Za-z]{3}"), "").map(name_key)

    def _by_code(self, typed: str) -> _Match:
        """A source code or a concept's own, as either may be the one that a record has."""
        if not _plain_code(typed):
            return _Match()
        coded = self.concepts.index[self._covers(typed, self.concepts["concept_code"])]
        listed, rows = (
            self._under(coded.tolist()),
            self.used[self._covers(typed, self.used["code"])],
        )
        found = pd.concat([rows, self.used[self.used["source_id"].isin(coded)]])
        standard = found["concept_id"].map(self.concepts["name"]).dropna().unique()
        title = standard[0] if len(standard) == 1 else listed.title
        return replace(
            listed,
            terms=(*listed.terms, *(f"code {each}" for each in rows["plain"])),
            codes=frozenset(rows["code"]),
            title=title or f"{self.name} code {typed.strip()}",
        )

    def _covers(self, typed: str, written: pd.Series) -> pd.Series:
        """A diagnosis code covers the longer ones under it. Dots and padding are ignored."""
        written, typed = written.astype("str").str.strip(), typed.strip()
        code = _plain_code(typed)

        def matching(plain: pd.Series, start: str) -> pd.Series:
            if self.name == "condition" and _ICD_10.fullmatch(code.upper()):
                return plain.str.startswith(start)
            if self.name == "condition" and _ICD_9.fullmatch(code):
                return plain.str.startswith(start) & (plain.str.len() <= 5)
            return plain == start

        plain = _undotted(written)
        keeps_case = written.isin(case_codes(written.dropna())) & (not _DOTTED.fullmatch(typed))
        found = matching(plain, code).where(keeps_case, matching(plain.str.upper(), code.upper()))
        # Only the dot tells ICD-9's E880.9, a fall, from ICD-10's E88.09, a metabolic disorder.
        dots = written.str.find(".").where(written.str.fullmatch(_DOTTED.pattern))
        if _DOTTED.fullmatch(typed):
            return found & (dots.isna() | (dots == typed.index(".")))
        is_literal = (dots[found] == len(code)).any()
        return found & ~(dots > len(code)) & ~((dots < len(code)) & is_literal)

    def _under(self, roots: list[int]) -> _Match:
        """These concepts and their descendants, as far as the records use them."""
        concepts = set(roots)
        if roots and self.cdm.has_hierarchy:
            links = self.cdm.table("concept_ancestor")
            below = links.filter(links.ancestor_concept_id.isin(roots))
            concepts.update(self.cdm.fetch(below.select(id="descendant_concept_id"))["id"])
        is_standard = self.used["concept_id"].isin(concepts)
        by_source = self.used["source_id"].isin(roots) & ~is_standard
        if not (is_standard | by_source).any():
            return _Match()
        names = [self.concepts["name"].get(root, f"{self.name} {root}") for root in roots]
        return _Match(
            tuple(names),
            frozenset(self.used["concept_id"][is_standard].tolist()),
            frozenset(self.used["source_id"][by_source].tolist()),
            title=names[0] if len(roots) == 1 else None,
        )


def _plain(codes: pd.Series) -> pd.Series:
    """Without dots, and in capitals unless the case carries meaning, as in Read's codes."""
    codes = codes.str.strip()
    return _undotted(codes.where(codes.isin(case_codes(codes.dropna())), codes.str.upper()))


def _undotted(codes: pd.Series) -> pd.Series:
    """In ICD-9's 401.0 the zero counts. After more digits it is what a float leaves."""
    return codes.str.replace(r"^(\d{4,})\.0$", r"\1", regex=True).str.replace(".", "", regex=False)


def _plain_code(code: str) -> str:
    return str(_undotted(pd.Series([code.strip()]))[0])
