"""Which sampler a model gets: NUTS, or Metropolis within Gibbs if any free variable is discrete."""

from collections.abc import Callable, Iterable, Sequence
from types import ModuleType

import numpy as np

from closedform.exact.inputs import Floats
from closedform.sampling import nuts
from closedform.sampling.discrete import sampler as discrete
from closedform.sampling.discrete.terms import program_of_terms
from closedform.sampling.nutpie_api import Chain, Program
from closedform.sampling.nuts import Run, Sampled, Sampler, Start
from closedform.sampling.target import Target


def _sampler_of(target: Target) -> ModuleType:
    return discrete if target.whole.any() else nuts


def program_of(target: Target) -> Program:
    """The compiled model that its sampler uses."""
    return program_of_terms(target) if target.whole.any() else target.program()


def logp_of(target: Target, run: Run, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """The log density at `positions[point, coordinate]`, with -inf where no chain could start."""
    return discrete.logp_of(target, rng) if target.whole.any() else target.program(run.units).logp


def from_seeds(
    target: Target, run: Run, starts: Sequence[Start], seeds: Iterable[int], each: int = 1
) -> Sampled:
    """`each` chains from each start. The caller limits the threads of BLAS."""
    return _sampler_of(target).from_seeds(target, run, starts, seeds, each)


def pilot_chains(
    target: Target, run: Run, starts: Sequence[Start], rng: np.random.Generator
) -> list[Chain | None]:
    """A chain from each start, or None where it could not get going."""
    with nuts.one_blas_thread():
        return _sampler_of(target).pilot_chains(target, run, starts, rng)


def _by_nutpie(
    target: Target, run: Run, starts: Sequence[Start], seed: np.random.SeedSequence
) -> Sampled:
    seeds = seed.generate_state(len(starts), np.uint64).tolist()
    with nuts.one_blas_thread():
        return from_seeds(target, run, starts, seeds)


def _by_pymc(
    target: Target, run: Run, starts: Sequence[Start], seed: np.random.SeedSequence
) -> Sampled:
    if target.whole.any():  # jitter would leave the whole numbers, and may leave the support
        points = discrete.possible_points(target, starts, np.random.default_rng(seed.spawn(1)[0]))
        starts = [Start(point, np.zeros_like(point)) for point in points]
    return nuts.by_pymc(target, run, starts, seed)


SAMPLERS: dict[str, Sampler] = {"nutpie": _by_nutpie, "pymc": _by_pymc}
