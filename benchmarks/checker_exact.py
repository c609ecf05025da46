"""False alarms of the exact checks, on random right cases: `checker_exact.py [CASES] [NAME]`."""

import secrets
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import closedform as cf

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from random_pairs import PAIRS


def row(pair: cf.Pair, count: int) -> str:
    verdicts, resolutions = Counter(), []
    for seed in (secrets.randbelow(2**31) for _ in range(count)):
        case = pair.generate(np.random.default_rng(seed))
        result = cf.verify(pair.model(**case), pair.exact(**case), seed=seed, sample=False)
        verdicts[result.verdict] += 1
        resolutions.append(result.resolution)
        if result.verdict != "agrees":
            print(f"{pair.name}, case {seed}: {result}", file=sys.stderr)
    counts = (verdicts[verdict] for verdict in ("agrees", "inconclusive", "disagrees"))
    reached = (f"{value:.0e}" for value in np.nanquantile(resolutions, (0.5, 0.99, 1)))
    return "| " + " | ".join([pair.name, *map(str, counts), *reached]) + " |"


if __name__ == "__main__":
    total, name = int(sys.argv[1]) if sys.argv[1:] else 10_000, "".join(sys.argv[2:])
    print("| formula | agrees | inconclusive | disagrees | median resolution | 99% | coarsest |")
    for pair in (pair for pair in PAIRS.values() if name in pair.name):
        print(row(pair, -(-total // len(PAIRS))), flush=True)
