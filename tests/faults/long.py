"""The long run of the fault simulation: `python -m tests.faults.long DELIVERIES [FIRST_SEED]`."""

import itertools
import sys
from collections import Counter
from multiprocessing import Pool

from tests.faults.episode import Episode
from tests.faults.promises import BrokenPromise

SEEDS_AT_ONCE = 1000


def run(seed):
    try:
        return Episode(seed).run()
    except BrokenPromise as broken:
        raise AssertionError(f"Seed {seed} broke a promise. {broken}") from None


def main(deliveries, first_seed=0):
    counts = Counter()
    with Pool() as pool:
        for start in itertools.count(first_seed, SEEDS_AT_ONCE):
            seeds = range(start, start + SEEDS_AT_ONCE)
            for seed, found in zip(seeds, pool.imap(run, seeds), strict=True):
                counts += found
                print(
                    f"\rseed {seed}: {counts['deliveries']:,} deliveries", end="", file=sys.stderr
                )
                if counts["deliveries"] >= deliveries:
                    print(f"\nSeeds {first_seed} to {seed} kept every promise: {dict(counts)}")
                    return


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
