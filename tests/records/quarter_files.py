"""Small FAERS quarters, written line by line."""

import zipfile

import pandas as pd

MODERN = {
    "DEMO": "primaryid$caseid$caseversion$event_dt$fda_dt$age$age_cod$sex",
    "DRUG": "primaryid$drug_seq$role_cod$drugname$prod_ai$dechal$rechal",
    "REAC": "primaryid$pt",
    "INDI": "primaryid$indi_drug_seq$indi_pt",
    "THER": "primaryid$dsg_drug_seq$start_dt$end_dt",
    "OUTC": "primaryid$outc_cod",
}
LEGACY = {
    "DEMO": "ISR$CASE$FDA_DT$AGE$AGE_COD$GNDR_COD",
    "DRUG": "ISR$DRUG_SEQ$ROLE_COD$DRUGNAME$DECHAL$RECHAL",
    "REAC": "ISR$PT",
    "INDI": "ISR$DRUG_SEQ$INDI_PT",
}


def write_zip(folder, label, *, layout=MODERN, deleted=(), encoding="utf-8", **tables):
    """A quarter in which every report has aspirin and a rash, unless `DRUG` or `REAC` is given."""
    ids = [row.split("$")[0] for row in tables["DEMO"]]
    drug = "1$PS$ASPIRIN$$$" if layout is LEGACY else "1$PS$ASPIRIN$ASPIRIN$$"
    defaults = {"DRUG": [f"{id_}${drug}" for id_ in ids], "REAC": [f"{id_}$Rash" for id_ in ids]}
    path = folder / f"faers_{label}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for kind, rows in (defaults | tables).items():
            text = "\r\n".join([layout[kind], *rows, ""])
            archive.writestr(f"ascii/{kind}{label}.TXT", text.encode(encoding))
        if deleted:
            archive.writestr(f"Deleted/DELETE{label}.txt", "\n".join([" ", *deleted]))
    return path


def demo(case, version=1, *, event="", age="", unit="", sex=""):
    return f"{case}{version}${case}${version}${event}$20220101${age}${unit}${sex}"


def removed(records):
    """What each step removed, for the steps that removed rows. Most quarters here lack files."""
    steps = (step for step in records.attrition if not step.unit.endswith(" files"))
    return {(step.step, step.unit): step.removed for step in steps if step.removed}


def assert_same(first, second):
    for frame in ("reports", "drugs", "reactions", "outcomes"):
        pd.testing.assert_frame_equal(getattr(first, frame), getattr(second, frame))


def cells(frame, *columns):
    """Rows as lists, with None for a missing value."""
    chosen = frame[list(columns)].astype(object)
    return chosen.where(chosen.notna(), None).to_numpy().tolist()
