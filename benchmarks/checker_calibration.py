"""Calibration's verdicts over fresh seeds, for right models and for planted faults.

uv run python benchmarks/checker_calibration.py [SEEDS]
"""

import runpy
import sys
from collections import Counter
from pathlib import Path

import closedform as cf
from closedform.catalogue import find_experiments

PLANTED = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "calibration_faults.py"))


def main(seeds: int = 20) -> None:
    right = cf.Experiment("normal", model=PLANTED["normal_model"], simulate=PLANTED["simulate"])
    plan = [(fault, 1, 1000) for fault in PLANTED["FAULTS"].values()] + [(right, seeds, 1000)]
    # A fit of the catalogue's models takes several times as long, so they get fewer replicates.
    plan += [(found, seeds, 100 if found.model else 1000) for _, found in find_experiments([])]
    print("| experiment | verdicts | failed fits | first quantity's coverage |\n|---|---|---|---|")
    for experiment, count, replicates in plan:
        runs = [cf.calibrate(experiment, replicates=replicates) for _ in range(count)]
        verdicts = Counter(run.verdict for run in runs)
        cells = (
            experiment.name,
            ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()),
            f"{sum(run.failed for run in runs)} of {count} x {replicates:,}",
            f"{sum(run.checks[0].coverage for run in runs) / count:.1%}",
        )
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
