"""The safeguards of periods, each removed."""

from hourhand.dispatch import deliver, digests, replan
from tests.faults.mutants import JUGGLERS, STEADY, Mutant

PERIOD_MUTANTS = {
    "a period in doubt is checked against the ledger": Mutant(
        JUGGLERS, ((deliver, "in_doubt", lambda *_: False),), promise="periods: "
    ),
    "an edit takes the last end back": Mutant(
        JUGGLERS, ((replan, "rebased", lambda each, *_: each),), promise="periods: "
    ),
    "a digest reads the ledger": Mutant(
        STEADY, ((digests, "others_of", lambda *_: []),), promise="periods: overlap"
    ),
    "a digest waits for one that a worker holds": Mutant(
        STEADY, ((digests, "in_hand", lambda *_: []),), promise="periods: overlap"
    ),
}
