"""Runs and pilot chains of a model with discrete free variables."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.blocks import Blocks
from closedform.sampling.discrete.space import Space
from closedform.sampling.discrete.surface import Surface, height
from closedform.sampling.discrete.terms import program_of_terms
from closedform.sampling.discrete.warmup import Walkers, in_the_support, warmed_up
from closedform.sampling.nutpie_api import CannotStart, Chain
from closedform.sampling.nuts import Run, Sampled, Start
from closedform.sampling.target import Target

# Finding them takes time that grows as the square of the elements, so later runs and pilots share.
_blocks: WeakKeyDictionary[Target, Blocks] = WeakKeyDictionary()


def from_seeds(
    target: Target, run: Run, starts: Sequence[Start], seeds: Iterable[int], each: int = 1
) -> Sampled:
    """`each` chains from each start."""
    own = [int(s) for seed in seeds for s in np.random.SeedSequence(seed).generate_state(each)]
    walkers = ready(target, run, [start for start in starts for _ in range(each)], own)
    positions, _ = _draws(walkers, run.length)
    values = np.stack([target.recorded_at(chain).T for chain in positions], axis=1)
    ends = [Start.after(chain, target.whole_coordinates) for chain in positions]
    return Trace(target.layout, values), ends


def pilot_chains(
    target: Target, run: Run, starts: Sequence[Start], rng: np.random.Generator
) -> list[Chain | None]:
    """A chain from each start, which learns alone, or None where it could not get going."""
    chains: list[Chain | None] = [None] * len(starts)
    for index, seed in enumerate(rng.integers(2**63, size=len(starts)).tolist()):
        with suppress(CannotStart):
            walkers = ready(target, run, [starts[index]], [seed])
            [positions], [logp] = _draws(walkers, run.length)
            chains[index] = Chain(positions, target.recorded_at(positions), logp, {})
    return chains


def logp_of(target: Target, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """It rounds at random, so halfway between two states about half the elements are as in each."""
    program = program_of_terms(target)

    def logp(positions: Floats) -> Floats:
        nudges = target.whole_coordinates * rng.uniform(-0.49, 0.49, positions.shape)
        surface = Surface.of(program)
        return np.array([height(surface, x) for x in target.nearest_possible(positions + nudges)])

    return logp


def possible_points(target: Target, starts: Sequence[Start], rng: np.random.Generator) -> Floats:
    """`[start, coordinate]`: a position with mass, near each of them."""
    seeds = rng.integers(2**63, size=len(starts)).tolist()
    return _started(target, starts, seeds).points


def ready(target: Target, run: Run, starts: Sequence[Start], seeds: Sequence[int]) -> Walkers:
    """A chain for each start and seed, after its warmup."""
    walkers = warmed_up(_started(target, starts, seeds), run, target in _blocks)
    _blocks.setdefault(target, walkers.kernel.blocks)
    return walkers


def _started(target: Target, starts: Sequence[Start], seeds: Sequence[int]) -> Walkers:
    program, space = program_of_terms(target), Space.of(target)
    return in_the_support(program, space, _blocks.get(target), starts, seeds)


def _draws(walkers: Walkers, length: int) -> tuple[Floats, Floats]:
    """`positions[chain, draw, coordinate]`, and their log densities."""
    parts = list(walkers.parts(length))
    positions = np.concatenate([[own.positions for own in walks] for walks in parts], axis=1)
    return positions, np.concatenate([[own.logp for own in walks] for walks in parts], axis=1)
