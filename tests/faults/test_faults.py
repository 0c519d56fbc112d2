from collections import Counter

import pytest

from tests.faults.episode import Episode
from tests.faults.mutants import MUTANTS
from tests.faults.promises import BrokenPromise


@pytest.mark.parametrize("seeds", [(0, 2), (1, 3)], ids=["machine", "aws"])
def test_the_promises_hold_under_faults(seeds):
    counts = sum((Episode(seed).run() for seed in seeds), Counter())

    assert counts["deliveries"] > 3000
    kinds = ("changes", "crashes", "health_checks", "sent", "unknown", "failed", "skipped")
    for kind in (*kinds, "cancelled"):
        assert counts[kind] > 20, f"the run met too few: {kind}"


@pytest.mark.parametrize("safeguard", MUTANTS)
def test_the_simulation_finds_the_fault_without_a_safeguard(safeguard, monkeypatch):
    mutant = MUTANTS[safeguard]
    for patch in mutant.patches:
        monkeypatch.setattr(*patch)

    runs = (
        Episode(n, mutant.people, mutant.odds, mutant.unconditional).run() for n in mutant.seeds
    )
    with pytest.raises(BrokenPromise, match=mutant.promise or None):
        list(runs)
