"""Negation on the NegEx kit: `python -m benchmarks.negation`. The peer is negspacy, if installed.

Each row's concept is the only name looked for, and the kit writes it in capitals.
"""

from importlib.util import find_spec

import spacy
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.public_data import DATA
from causalstory.files.tables import read_table
from causalstory.text.context import Context, Qualifier
from causalstory.text.mentions import Mention
from causalstory.text.sentences import Splitter


def read_kit(folder=DATA):
    """The kit, with each concept's offsets. Where they cannot be found, `start` is -1."""
    kit = read_table(folder / "text/negex-context-kit/dev.tsv.gz").frame
    for column in ("concept", "sentence"):
        kit[column] = kit[column].str.split().str.join(" ")
    pairs = zip(kit["concept"].str.upper(), kit["sentence"], strict=True)
    kit["start"] = [text.find(name) for name, text in pairs]
    kit["end"] = kit["start"] + kit["concept"].str.len()
    return kit


def qualifiers(kit):
    splitter, context = Splitter(), Context()
    for row in kit.itertuples():
        read = [(each, _covering(each, row)) for each in splitter.split(row.sentence)]
        yield next((found for _, found in context.qualify(read)), frozenset())


def _covering(sentence, row):
    tokens = enumerate(zip(sentence.starts, sentence.ends, strict=True))
    inside = [at for at, (start, end) in tokens if 0 <= row.start < end and start < row.end]
    return [Mention(inside[0], inside[-1] + 1, row.concept, "condition")] if inside else []


def negspacy(kit):
    import negspacy.negation  # noqa: F401  (registers the component)

    nlp = spacy.blank("en")
    sentences, negex = nlp.add_pipe("sentencizer"), nlp.add_pipe("negex")
    for row in kit.itertuples():
        doc = sentences(nlp.make_doc(row.sentence))
        span = doc.char_span(max(row.start, 0), row.end, "CONCEPT", alignment_mode="expand")
        doc.ents = [span] if span and row.start >= 0 else []
        yield any(entity._.negex for entity in negex(doc).ents)


def report(name, truth, found):
    scores = precision_recall_fscore_support(truth, list(found), average="binary")[:3]
    print("{:22} P {:.3f}  R {:.3f}  F1 {:.3f}".format(name, *scores), f" of {truth.sum()}")


def main():
    kit = read_kit()
    found = list(qualifiers(kit))
    print(f"{len(kit)} rows; concept not in its sentence, taken as affirmed: {sum(kit.start < 0)}")
    truths = {
        Qualifier.NEGATED: kit["negation"] == "Negated",
        Qualifier.HYPOTHETICAL: kit["temporality"] == "Not particular",
        Qualifier.HISTORY: kit["temporality"] == "Historical",
        Qualifier.RELATIVE: kit["experiencer"] != "Patient",
    }
    for qualifier, truth in truths.items():
        alike = {qualifier, Qualifier.RISK} if qualifier == Qualifier.HYPOTHETICAL else {qualifier}
        report(qualifier, truth, (bool(alike & each) for each in found))
    if find_spec("negspacy"):
        report("negated, by negspacy", truths[Qualifier.NEGATED], negspacy(kit))


if __name__ == "__main__":
    main()
