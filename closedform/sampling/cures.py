"""What to change when a round's draws have to be thrown away."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from closedform.exact.inputs import Floats
from closedform.sampling.nuts import Run, Start
from closedform.sampling.target import Target

type Logp = Callable[[Floats], float]

MOSTLY = 0.5
"""With this share of divergences, a chain is so far from the mass that no step size would help."""

_LONG_TUNE, _LONGEST_TUNE = 800, 3200
_MAX_DENSE_SIZE = 500
# nutpie's step scales stop at 1e-10 and 1e10.
_COMFORTABLE_UNITS = 1e7
_POWERS = range(-50, 50)


@dataclass(frozen=True)
class Retry:
    """Why draws are thrown away: a share of them `diverged`, or the chains are `lost`, which is to
    say far from converged. With neither, the next run needs no cure.
    """

    diverged: float = 0.0
    lost: bool = False


def cure(
    target: Target, run: Run, starts: Sequence[Start], retry: Retry
) -> tuple[Run, list[Start]] | None:
    """The next run and where its chains start, or None if nothing is left to try."""
    gentler = run.with_smaller_steps() if retry.diverged else run
    if not retry.lost:
        return (gentler, list(starts)) if gentler else None

    tune = max(run.tune, min(2 * run.tune, _LONGEST_TUNE))
    if target.whole.any():  # its warmup finds the scales and the correlations itself
        return replace(gentler or run, tune=tune), list(starts)

    logp = target.logp_far_out
    best = max(starts, key=lambda start: logp(start.centre))
    if retry.diverged > MOSTLY:
        best = replace(best, centre=climb(logp, best.centre))
        starts = [best] * len(starts)
    elif gentler:
        run = gentler
    units = _units(logp, best.centre)
    awkward = np.max(np.abs(np.log(units))) > np.log(_COMFORTABLE_UNITS)
    run = replace(
        run,
        tune=tune,
        # A longer warmup comes first: most often the chains were still on their way in.
        dense_mass_matrix=run.tune >= _LONG_TUNE and units.size <= _MAX_DENSE_SIZE,
        units=units if awkward else None,
    )
    # A chain that froze has found no mode, so it may start again beside the best one.
    centres = [best.centre if start.frozen else start.centre for start in starts]
    return run, [Start(centre, units / 10) for centre in centres]


def climb(logp: Logp, position: Floats) -> Floats:
    """Go uphill by Powell's line searches, which need no gradient and suit any scale."""

    def depth(steps: Floats, origin: Floats, units: Floats) -> float:
        return -float(np.nan_to_num(logp(origin + steps * units), nan=-1e300, neginf=-1e300))

    options = {"maxfev": 1500, "ftol": 1e-3}
    for _ in range(3):
        units, here = _units(logp, position), np.zeros_like(position)
        with np.errstate(all="ignore"):
            found = minimize(depth, here, (position, units), method="Powell", options=options)
        position = position + found.x * units
    return position


def _units(logp: Logp, position: Floats) -> Floats:
    """For each coordinate, roughly the step over which the log density bends by 1."""
    centre = logp(position)
    # Far from the mass, rounding alone bends the log density by more than 1.
    sought = 1 + 1e-9 * abs(centre)

    def bends(axis: int, power: int) -> bool:
        step = np.zeros_like(position)
        step[axis] = 100.0**power
        bend = logp(position + step) + logp(position - step) - 2 * centre
        return not abs(bend) < sought

    found = [bisect(_POWERS, False, key=partial(bends, axis)) for axis in range(position.size)]
    return np.array([100.0 ** _POWERS[i] / 10 if 0 < i < len(_POWERS) else 1.0 for i in found])
