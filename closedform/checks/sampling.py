"""Sampling in rounds: cure bad draws, then lengthen good ones until they are precise enough.

Nothing here sees a claimed value, so when to stop cannot depend on whether the claim looks right.
"""

import math
from bisect import bisect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from closedform.checks.health import MAX_RHAT, MIN_ESS, Health, examine
from closedform.checks.layout import Floats, Positions
from closedform.checks.nuts import SAMPLERS, Run, Start
from closedform.checks.target import Target
from closedform.checks.trace import Trace

MAX_VALUES = 50_000_000
"""Draws times recorded elements. It holds a worker's memory under 2 GB."""

_TARGET_ACCEPTS = (0.95, 0.99, 0.998)
_MAX_CURES = 5
_MAX_GROWTH = 16
_MARGIN = 1.1
_LOST_RHAT = 1.05
_MAX_CORRELATED_SIZE = 500
# nutpie's step scales stop at 1e-10 and 1e10.
_COMFORTABLE_UNITS = 1e7


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Sampler options, under PyMC's names.

    `draws` and `tune` are for each chain of the first round. `max_draws` limits the draws of all
    chains and rounds together, tuning aside.
    """

    sampler: str = "nutpie"
    chains: int = 4
    draws: int = 1000
    tune: int = 400
    target_accept: float = 0.9
    initvals: Mapping[Any, Any] | None = None
    max_draws: int = 1_000_000

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise ValueError(f"sampler must be one of {list(SAMPLERS)}; got {self.sampler!r}")
        least = {"chains": 2, "draws": 10, "tune": 10, "max_draws": 10 * self.chains}
        for name, bound in least.items():
            if not isinstance(value := getattr(self, name), Integral) or value < bound:
                raise ValueError(f"{name} must be a whole number, {bound} or more; got {value!r}")
        if not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept must be between 0 and 1; got {self.target_accept!r}")


def sample(
    target: Target,
    options: Sampling,
    seed: np.random.SeedSequence,
    claimed: Positions | None = None,
    shortfall: Callable[[Trace, Health], float] = lambda trace, health: 0.0,
) -> tuple[Trace, Health]:
    """Sample until the draws are trusted and `shortfall`, the draws needed over those held, is 1."""
    chains = options.chains
    most_held = _most_held(target, chains)
    left = options.max_draws // chains
    run = Run(min(options.draws, left, most_held), options.tune, options.target_accept)
    starts, held, cures = [Start.of(target)] * chains, None, 0
    while True:
        fresh, starts = SAMPLERS[options.sampler](target, run, starts, seed.spawn(1)[0])
        left -= run.length
        trace = held.followed_by(fresh) if held else fresh
        health = examine(trace, claimed)
        if _needs_cure(health):
            cured = _cure(run, health, target, starts[0].centre) if cures < _MAX_CURES else None
            if cured is None or left < trace.length:
                return trace, health
            run, held, cures = replace(cured, length=trace.length), None, cures + 1
            continue
        growth = max(_health_shortfall(health), shortfall(trace, health))
        room = min(left, most_held - trace.length)
        if growth <= 1 or room < 10:
            return trace, health
        more = math.ceil(trace.length * (min(growth * _MARGIN, _MAX_GROWTH) - 1))
        run, held = replace(run, length=min(more, room)), trace


def _most_held(target: Target, chains: int) -> int:
    elements = sum(map(math.prod, target.layout.shapes.values()))
    most = MAX_VALUES // (chains * elements)
    if most < 250:
        raise ValueError(
            f"the model has {elements:,} elements to record; the limit with {chains} chains is "
            f"{MAX_VALUES // (chains * 250):,}"
        )
    return most


def _needs_cure(health: Health) -> bool:
    """Whether these draws must be thrown away, as more like them would not help."""
    faults = ("divergences", "stuck chains", "non-finite draws")
    return any(health[label].status == "failed" for label in faults) or _lost(health)


def _lost(health: Health) -> bool:
    rhat = health["R-hat"].value
    return rhat is None or rhat > _LOST_RHAT


def _cure(run: Run, health: Health, target: Target, position: Floats) -> Run | None:
    if _lost(health):
        units = _units(target, position)
        awkward = np.max(np.abs(np.log(units))) > math.log(_COMFORTABLE_UNITS)
        # The first retry is plain: most often the chains were still on their way in.
        correlated = run.tune >= 2 * Sampling.tune and position.size <= _MAX_CORRELATED_SIZE
        tune = run.tune * 2 if run.tune < 8 * Sampling.tune else run.tune
        run = replace(run, tune=tune, correlated=correlated, units=units if awkward else None)
    higher = [accept for accept in _TARGET_ACCEPTS if accept > run.target_accept]
    if health["divergences"].value and higher:
        return replace(run, target_accept=higher[0])
    return run if _lost(health) else None


def _units(target: Target, position: Floats) -> Floats:
    """For each coordinate, the power of 100 over which the log density bends by about 1."""
    centre = target.logp(position)
    # Far from the mass, rounding alone bends the log density by more than 1.
    bend_sought = 1 + 1e-9 * abs(centre)

    def bends(axis: int, power: int) -> bool:
        step = np.zeros_like(position)
        step[axis] = 100.0**power
        bend = target.logp(position + step) + target.logp(position - step) - 2 * centre
        return not abs(bend) < bend_sought

    powers = range(-50, 50)
    found = [
        bisect(powers, False, key=lambda power, axis=axis: bends(axis, power))  # type: ignore[misc]
        for axis in range(position.size)
    ]
    return np.array([100.0 ** powers[i] / 10 if 0 < i < len(powers) else 1.0 for i in found])


def _health_shortfall(health: Health) -> float:
    if health.trusted:
        return 0.0
    least_ess = min(health[label].value or 1.0 for label in ("bulk ESS", "tail ESS"))
    excess = ((health["R-hat"].value or 1.0) - 1) / (MAX_RHAT - 1)
    return max(2.0, MIN_ESS / least_ess, excess)
