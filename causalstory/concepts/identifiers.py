"""One spelling for each identifier, whichever source wrote it.

>>> curie("http://purl.obolibrary.org/obo/DOID_4"), curie("MSH:D006394"), curie("C0018923")
('DOID:4', 'MESH:D006394', 'UMLS:C0018923')
"""

import re

__all__ = ["VOCABULARIES", "curie", "is_curie", "prefix_of"]

# Prefixes that mean the same in any file, whatever address it gives for them.
VOCABULARIES = frozenset(
    {
        *("ATC", "CHEBI", "DOID", "DRUGBANK", "EFO", "HGNC", "HP", "ICD10", "ICD10CM", "ICD9"),
        *("ICD9CM", "LOINC", "MEDDRA", "MESH", "MONDO", "NCBIGENE", "NCIT", "OAE", "OMIM", "OMOP"),
        *("ORPHANET", "RXNORM", "SNOMED", "SYMP", "UMLS", "UNII"),
    }
)

_ALIASES = {
    "DRUGBANK_ID": "DRUGBANK",
    "MDR": "MEDDRA",
    "MSH": "MESH",
    "NCI": "NCIT",
    "RXCUI": "RXNORM",
    "SCTID": "SNOMED",
    "UMLSCUI": "UMLS",
    "UMLS_CUI": "UMLS",
}
# Their codes are whole numbers, so 161.0 was saved as a float. In ICD-9's 250.0 the zero counts.
_NUMBERED = {"CHEBI", "DOID", "MEDDRA", "NCBIGENE", "OMIM", "OMOP", "ORPHANET", "RXNORM", "SNOMED"}
_KNOWN_IRI = re.compile(
    r"https?://(?:www\.)?(?:purl\.obolibrary\.org/obo/([A-Za-z]+)_"
    r"|(?:identifiers\.org|bioregistry\.io)/([\w.]+)[/:](?:[A-Za-z]+:)?"
    r"|purl\.bioontology\.org/ontology/(\w+)/"
    r"|id\.nlm\.nih\.gov/(mesh)/(?:\d{4}/)?"
    r"|(mesh)b\.nlm\.nih\.gov/record/ui\?ui="
    r"|(snomed)\.info/(?:id|sct)/"
    r"|(?:linkedlifedata\.com/resource|uts\.nlm\.nih\.gov/uts)/(umls)/(?:id|concept)/"
    r"|ncicb\.(nci)\.nih\.gov/xml/owl/EVS/Thesaurus\.owl#"
    r"|(?:go\.)?(drugbank)\.(?:ca|com)/drugs/"
    r"|(omim)\.org/entry/"
    r"|(?:ebi\.ac\.uk/efo|orpha\.net/ORDO)/(EFO|Orphanet)_)([\w.-]+)"
)
_CUI = re.compile(r"C\d{7}")


def curie(identifier: str, default_prefix: str = "LOCAL") -> str:
    """`PREFIX:code`. A bare code takes `default_prefix`, and an unfamiliar IRI stays as it is."""
    text = identifier.strip()
    if known := _KNOWN_IRI.fullmatch(text):
        text = ":".join(part for part in known.groups() if part)
    elif "://" in text or text.startswith("urn:"):
        return text
    prefix, colon, code = text.partition(":")
    if not colon:
        is_cui = default_prefix == "LOCAL" and _CUI.fullmatch(text)
        prefix, code = "UMLS" if is_cui else default_prefix, text
    prefix = prefix.upper()
    if prefix.startswith("SNOMED"):
        prefix = "SNOMED"
    prefix = _ALIASES.get(prefix, prefix)
    return f"{prefix}:{code.removesuffix('.0') if prefix in _NUMBERED else code}"


def is_curie(text: str) -> bool:
    """Whether text is a code such as `MESH:D006394`, and not a name."""
    return bool(re.fullmatch(r"[A-Za-z][\w.-]+:[\w.:-]*\d[\w.:-]*", text))


def prefix_of(identifier: str) -> str:
    """The vocabulary that an identifier belongs to."""
    if "://" in identifier:
        return identifier.rpartition("#" if "#" in identifier else "/")[0]
    return identifier.rpartition(":")[0]
