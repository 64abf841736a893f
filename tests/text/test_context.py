import pytest
from sklearn.metrics import f1_score

from benchmarks.negation import qualifiers, read_kit
from causalstory.text.context import Context, Qualifier
from tests.text.helpers import LEXICON

CONTEXT = Context()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No fever, cough or rash.", "fever:negated cough:negated rash:negated"),
        ("Denies fever but has a cough.", "fever:negated cough"),
        ("No fever, and she has a cough.", "fever:negated cough"),
        ("History of stroke, now with a cough.", "stroke:history cough"),
        ("Past medical history:\n- stroke\n\nCough.", "stroke:history cough"),
        ("A 3-day history of fever. Presents with a history of rash.", "fever rash"),
        ("History of present illness: fever.", "fever"),
        ("History of stroke, on warfarin.", "stroke:history warfarin"),
        ("Started warfarin and aspirin was stopped.", "warfarin aspirin:stopped"),
        ("No fever. Cough.", "fever:negated cough"),
        ("Cough (no fever) and rash.", "cough fever:negated rash"),
        ("She doesn’t take aspirin.", "aspirin:negated"),
        ("Not on warfarin because of bleeding.", "warfarin:negated bleeding"),
        ("Admitted with cough, pneumonia was ruled out.", "cough pneumonia:negated"),
        ("No bleeding on warfarin.", "bleeding:negated warfarin"),
        ("Not taking aspirin for pain.", "aspirin:negated pain"),
        ("She took aspirin and did not develop a rash.", "aspirin rash:negated"),
        ("On aspirin, and has not noted any rash.", "aspirin rash:negated"),
        ("Rash was not seen.", "rash:negated"),
        ("Father had a stroke on warfarin; patient has a cough.",
         "stroke:relative warfarin:relative cough"),
        ("Pain-free on aspirin.", "pain:negated aspirin"),
        ("Fever: no\nCough: yes", "fever:negated cough"),
        ("Negative for: fever, rash", "fever:negated rash:negated"),
        ("No change in her cough.", "cough"),
        ("No cause for the fever was found.", "fever"),
        ("Gram-negative pneumonia.", "pneumonia"),
        ("The rash resolved.", "rash"),
        ("Migraine without aura and fever.", "migraine without aura fever"),
        ("Return if fever or rash develops.", "fever:hypothetical rash:hypothetical"),
        ("Warfarin for stroke prevention.", "warfarin stroke:risk"),
        ("Discussed the risk of bleeding with warfarin.", "bleeding:risk warfarin"),
        ("On penicillin prophylaxis.", "penicillin"),
        ("Penicillin for possible pneumonia.", "penicillin pneumonia:uncertain"),
        ("Pneumonia cannot be ruled out.", "pneumonia:uncertain"),
        ("Her mother had a stroke.", "stroke:relative"),
        ("Diabetes in her father.", "diabetes:relative"),
        ("Lives with his wife and takes aspirin.", "aspirin"),
        ("Mother reports fever since Monday.", "fever"),
        ("Allergies: penicillin (rash)", "penicillin:allergy rash"),
        ("No known allergies\nMedications: aspirin", "aspirin"),
        ("Family history:\n- stroke\n- diabetes\n\nCough.",
         "stroke:relative diabetes:relative cough"),
        ("Family history:\nFather: stroke\nDiabetes\nPlan: aspirin",
         "stroke:relative diabetes:relative aspirin"),
        ("Family history: stroke. Started aspirin.", "stroke:relative aspirin"),
        ("Family history:\nStroke\nThe patient takes aspirin.", "stroke:relative aspirin"),
        ("Return if:\n- fever\n- rash", "fever:hypothetical rash:hypothetical"),
        ("Medications:\nAspirin\nWarfarin", "aspirin warfarin"),
    ],
)  # fmt: skip
def test_qualifiers(text, expected):
    found = CONTEXT.qualify(LEXICON.read(text))
    assert " ".join(":".join([m.concept, *sorted(each)]) for m, each in found) == expected


def test_negation_on_the_negex_kit(shared_data):
    kit = read_kit(shared_data)
    found = [Qualifier.NEGATED in each for each in qualifiers(kit)]
    assert f1_score(kit["negation"] == "Negated", found) >= 0.94
