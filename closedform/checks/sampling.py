"""Sampling in rounds: cure bad draws, then lengthen good ones until they are precise enough.

Nothing here sees a claimed value, so when to stop cannot depend on whether the claim looks right.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from closedform.checks.cures import cure, needs_cure
from closedform.checks.health import MAX_RHAT, MIN_ESS, Health, examine
from closedform.checks.layout import Positions
from closedform.checks.nuts import SAMPLERS, Run, Start
from closedform.checks.target import Target
from closedform.checks.trace import Trace

MAX_VALUES = 50_000_000
"""Draws times recorded elements. It holds a worker's memory under 2 GB."""

_MAX_CURES = 5
_MAX_GROWTH = 16
_MARGIN = 1.1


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

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Sampling":
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise ValueError(f"unknown option {unknown[0]!r}; the sampler's are {', '.join(known)}")
        return cls(**options)

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise ValueError(f"sampler must be one of {list(SAMPLERS)}; got {self.sampler!r}")
        least = {"chains": 1, "draws": 10, "tune": 10, "max_draws": 10 * self.chains}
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
    """Sample until the draws are trusted and `shortfall`, draws needed over draws held, is 1."""
    chains = options.chains
    if chains < 2:
        raise ValueError("chains must be 2 or more, or R-hat cannot be computed")
    most_held = _most_held(target, chains)
    left = options.max_draws // chains
    run = Run(min(options.draws, left, most_held), options.tune, options.target_accept)
    starts, held, cures = [Start.of(target)] * chains, None, 0
    while True:
        fresh, starts = SAMPLERS[options.sampler](target, run, starts, seed.spawn(1)[0])
        left -= run.length
        trace = held.followed_by(fresh) if held else fresh
        health = examine(trace, claimed, [rv.name for rv in target.model.free_RVs])
        if needs_cure(health):
            affordable = cures < _MAX_CURES and left >= trace.length
            if not affordable or not (cured := cure(target, run, starts, health)):
                return trace, health
            run, starts = replace(cured[0], length=trace.length), cured[1]
            held, cures = None, cures + 1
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


def _health_shortfall(health: Health) -> float:
    if health.trusted:
        return 0.0
    least_ess = min(health[label].value or 1.0 for label in ("bulk ESS", "tail ESS"))
    excess = ((health["R-hat"].value or 1.0) - 1) / (MAX_RHAT - 1)
    return max(2.0, MIN_ESS / least_ess, excess)
