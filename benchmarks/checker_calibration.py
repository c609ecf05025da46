"""Calibration's verdicts over fresh seeds, for right models and for planted faults.

uv run python benchmarks/checker_calibration.py [SEEDS] [verdicts | units | alarms | resolution ...]
"""

import runpy
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import closedform as cf
from closedform.catalogue import find_experiments

TESTS = Path(__file__).parents[1] / "tests"
PLANTED = runpy.run_path(str(TESTS / "calibration_faults.py"))
UNITS = runpy.run_path(str(TESTS / "ignored_data.py"))


def verdicts(seeds: int) -> None:
    right = cf.Experiment("normal", model=PLANTED["normal_model"], simulate=PLANTED["simulate"])
    plan = [(fault, 1, 1000) for fault in PLANTED["FAULTS"].values()] + [(right, seeds, 1000)]
    # A fit of the catalogue's models takes several times as long, so they get fewer replicates.
    plan += [(found, seeds, 100 if found.model else 1000) for _, found in find_experiments([])]
    print("| experiment | verdicts | failed fits | first quantity's coverage |\n|---|---|---|---|")
    for experiment, count, replicates in plan:
        runs = [cf.calibrate(experiment, replicates=replicates) for _ in range(count)]
        found = Counter(run.verdict for run in runs)
        cells = (
            experiment.name,
            ", ".join(f"{n} {verdict}" for verdict, n in found.items()),
            f"{sum(run.failed for run in runs)} of {count} x {replicates:,}",
            f"{sum(run.checks[0].coverage for run in runs) / count:.1%}",
        )
        print("| " + " | ".join(cells) + " |", flush=True)


def units(seeds: int) -> None:
    """One unit, at a random position, returns its prior."""
    rng, count = np.random.default_rng(), max(seeds // 4, 1)
    print(f"| design | caught in {count} runs: one of 40 | one of 200 |\n|---|---|---|")
    for design in UNITS["DESIGNS"]:
        caught = [
            sum(
                cf.calibrate(UNITS["experiment"](design, size, position)).verdict == "disagrees"
                for position in rng.integers(size, size=count)
            )
            for size in (40, 200)
        ]
        print(f"| {design} | {caught[0]} | {caught[1]} |", flush=True)


def alarms(seeds: int) -> None:
    """Right posteriors, at a false-alarm rate that is high enough to count."""
    designs = [design for design in UNITS["DESIGNS"] for _ in range(2 * seeds)]
    right = (UNITS["experiment"](design, 10) for design in designs)
    runs = (cf.calibrate(found, replicates=100, false_alarm=0.2) for found in right)
    raised = sum(run.verdict != "agrees" for run in runs)
    print(f"{raised} false alarms in {len(designs)} runs at false_alarm=0.2")


def resolution(seeds: int) -> None:
    """Posteriors that are wrong by just what a right one's run says that it would catch."""

    def simulate(rng: np.random.Generator) -> tuple[dict[str, float], dict[str, float]]:
        y = rng.normal()
        return {"x": rng.normal(y)}, {"y": y}

    def run(shift: float = 0, ratio: float = 1):
        return cf.calibrate(lambda y: stats.norm(y + shift, ratio), simulate=simulate, jobs=1)

    right, count = run(), 5 * seeds
    wrong = {
        f"shifted by {right.resolution:.3f} sd": partial(run, shift=right.resolution),
        f"{right.sd_resolution:.1%} too wide": partial(run, ratio=1 + right.sd_resolution),
        f"{right.sd_resolution:.1%} too narrow": partial(run, ratio=1 - right.sd_resolution),
    }
    for name, again in wrong.items():
        caught = sum(again().verdict == "disagrees" for _ in range(count))
        print(f"{name}: caught in {caught} of {count} runs", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (verdicts, units, alarms, resolution)}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](int(sys.argv[1]) if sys.argv[1:] else 20)
