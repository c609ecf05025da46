"""Sampling in rounds: cure bad draws, then lengthen good ones until they are precise enough."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from closedform.draws.health import LOST_RHAT, MAX_RHAT, MIN_ESS, Drawn, Health, Roles, examine
from closedform.draws.layout import Positions
from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.sampling.cures import Retry, cure
from closedform.sampling.modes import Survey, survey
from closedform.sampling.nuts import Run, Sampled, Start
from closedform.sampling.options import MAX_VALUES, SamplerOptions
from closedform.sampling.samplers import SAMPLERS
from closedform.sampling.target import Target

_MAX_VALUES_IN_A_RUN = 8_000_000
_MAX_CURES = 5
_MAX_GROWTH = 10
_MARGIN = 1.1

type Shortfall = Callable[[Drawn], float]
type Hints = Callable[[Trace], Floats]


class Rounds:
    """The loop of rounds and retries. Its cures are kept from one `until` to the next.

    A run by `sample` has at most `run_size` values. Its chains go on from where the last ones
    ended, unless they are to `restart` from where those began.
    """

    def __init__(
        self,
        target: Target,
        options: SamplerOptions,
        sample: Callable[[Run, Sequence[Start]], Sampled],
        run_size: float = math.inf,
        restart: bool = False,
    ) -> None:
        self._target, self._options, self._sample = target, options, sample
        self._run_size, self._restart = run_size, restart
        self.run = Run(options.draws, options.tune, options.target_accept)
        self.starts = self.ends = [Start.of(target)] * options.chains

    def until[T](self, judge: Callable[[Trace, int], tuple[T, Retry | int]], length: int) -> T:
        """Sample `length` draws a chain, go on as `judge` says, and return its last finding.

        It is given the draws held, and how many a chain has left of `max_draws`. With its finding
        it returns a `Retry`, or how many draws to add to each chain, which is 0 to stop.
        """
        trace, cures, left = None, 0, self._options.max_draws // self._options.chains
        while True:
            trace = self._extended(trace, length)
            left -= length
            finding, step = judge(trace, left)
            if not isinstance(step, Retry):
                length = step
            elif cures < _MAX_CURES and self._cured(step):
                length, trace, cures = trace.length, None, cures + 1
            else:
                return finding
            if not length:
                return finding
            del finding  # its draws may be half of the memory

    def _extended(self, held: Trace | None, length: int) -> Trace:
        """`held` and `length` more draws a chain, in runs short enough to bound their memory."""
        layout, before = self._target.layout, held.length if held else 0
        values = np.empty((len(layout.labels), len(self.starts), before + length))
        stats = [held.stats] if held else []
        if held:
            values[..., :before] = held.values
        runs = math.ceil((added := values[..., before:]).size / self._run_size)
        for part in np.array_split(added, runs, axis=2) if runs > 1 else [added]:
            fresh, self.ends = self._sample(replace(self.run, length=part.shape[2]), self.starts)
            self.starts = self.starts if self._restart else self.ends
            part[:] = fresh.values
            stats.append(fresh.stats)
        joined = {name: np.concatenate([each[name] for each in stats], 1) for name in stats[0]}
        return Trace(layout, values, joined, self._target.integers)

    def _cured(self, retry: Retry) -> bool:
        if cured := cure(self._target, self.run, self.ends if retry.lost else self.starts, retry):
            self.run, self.starts = cured
        return bool(cured)


class Chains:
    """Rounds that are judged by all the diagnostics, and by a search for other modes.

    `hints` gives points of the free variables at which someone expects mass.
    """

    def __init__(
        self,
        target: Target,
        options: SamplerOptions,
        seed: np.random.SeedSequence,
        claimed: Positions | None = None,
        hints: Hints = lambda trace: np.empty((0, 0)),
    ) -> None:
        if options.chains < 2:
            raise ValueError("chains must be 2 or more, or R-hat cannot be computed")
        self._target, self._options, self._seed, self._hints = target, options, seed, hints
        self._most_held = _most_held(target, options.chains)
        self._roles = Roles(claimed, [rv.name for rv in target.model.free_RVs], own_sampler=True)
        self._survey: Survey | None = None

        def sample(run: Run, starts: Sequence[Start]) -> Sampled:
            return SAMPLERS[options.sampler](target, run, starts, seed.spawn(1)[0])

        self._rounds = Rounds(target, options, sample, _MAX_VALUES_IN_A_RUN)

    def draw(self, shortfall: Shortfall = lambda drawn: 0.0, length: int | None = None) -> Drawn:
        """Fresh draws, until they are trusted and `shortfall`, draws needed over held, is 1."""

        def judge(trace: Trace, left: int) -> tuple[Drawn, Retry | int]:
            health = examine(trace, self._roles)
            found_modes = health.trusted and self._found_modes(trace)
            drawn = Drawn(trace, health)
            if found := self._survey:
                drawn = Drawn(trace, health.including(found.diagnostic(trace)), found.points)
            if found_modes or _needs_cure(health):
                retry = Retry() if found_modes else _retry(drawn.health)
                return drawn, retry if retry and left >= trace.length else 0
            growth = max(_health_shortfall(health), shortfall(drawn))
            room = min(left, self._most_held - trace.length)
            if growth <= 1 or room < 10:
                return drawn, 0
            more = math.ceil(trace.length * (min(growth * _MARGIN, _MAX_GROWTH) - 1))
            return drawn, min(more, room)

        most = min(self._options.max_draws // self._options.chains, self._most_held)
        return self._rounds.until(judge, min(length or self._options.draws, most))

    def _found_modes(self, trace: Trace) -> bool:
        """Look once for mass that the chains have missed, and move some of them there."""
        if self._survey:
            return False
        run, starts, hints = self._rounds.run, self._rounds.starts, self._hints(trace)
        self._survey = survey(self._target, run, starts, trace, hints, self._seed.spawn(1)[0])
        away = [mode.start for mode in self._survey.modes][: len(starts) - 1]
        self._rounds.starts = [*starts[: len(starts) - len(away)], *away]
        return bool(away)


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
    """Whether more draws like these would not help."""
    faults = ("divergences", "stuck", "non_finite")
    return any(health[kind].status == "failed" for kind in faults) or _lost(health)


def _retry(health: Health) -> Retry | None:
    if any(problem.kind == "missed_mass" for problem in health.problems):
        return None  # no tuning joins modes
    diverged = (health["divergences"].value or 0) / (health.chains * health.length)
    return Retry(diverged, _lost(health)) if diverged or _lost(health) else None


def _lost(health: Health) -> bool:
    rhat = health["rhat"].value
    return rhat is None or rhat > LOST_RHAT


def _health_shortfall(health: Health) -> float:
    if health.trusted:
        return 0.0
    least_ess = min(health[kind].value or 1.0 for kind in ("ess_bulk", "ess_tail"))
    excess = ((health["rhat"].value or 1.0) - 1) / (MAX_RHAT - 1)
    return max(2.0, MIN_ESS / least_ess, excess)
