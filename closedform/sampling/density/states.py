"""States of a model's free variables at which to try a Gibbs step, corners included."""

import warnings
from collections.abc import Iterator

import numpy as np

from closedform.exact.inputs import Floats
from closedform.sampling.probes import prior_positions, reach_of
from closedform.sampling.target import Target

# On a log scale, from the start. A vague prior's draws lie where any formula overflows.
_REACH = 5.0
_MOST_LABELS = 8


def scattered_states(target: Target, count: int, rng: np.random.Generator) -> Floats:
    """`[state, free element]`: the starting point, draws of the priors, and points around it."""
    start, logs = target.flat_start, np.isfinite(reach_of(target))
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        home = target.start_point
        drawn = prior_positions(target, home, 2 * count, rng)
        drawn = drawn[np.isfinite(drawn).all(axis=1)]
        drawn = drawn[(np.abs(drawn - start)[:, logs] < _REACH).all(axis=1)]
        spread = np.median(np.abs(drawn - start), axis=0) if len(drawn) > 3 else 0 * start
        spread = np.where(logs | (spread == 0), 1.0, spread)
        moves = rng.normal(size=(2 * count, start.size)) * rng.uniform(0, 1.5, (2 * count, 1))
        around = target.surface(start + spread * moves * ~target.whole_coordinates)[1]
        around[:, target.whole] = _any_labels(target, around, rng)[:, target.whole]
        drawn = (
            possible(target, target.surface(drawn)[1])[: count // 2] if len(drawn) else around[:0]
        )
        return possible(target, np.vstack([home, drawn, around]))[:count]


def corner_states(target: Target, base: Floats, rng: np.random.Generator) -> Floats:
    """`base`, with each discrete variable in turn at its ends, and short of each label."""
    return possible(target, np.vstack([base[None][:0], *_corners(target, base, rng)]))


def possible(target: Target, states: Floats) -> Floats:
    return states[np.isfinite(target.log_density(states))]


def _any_labels(target: Target, states: Floats, rng: np.random.Generator) -> Floats:
    """Uniform over each range that has ends."""
    low, high = target.support
    uniform = np.floor(low + rng.random(states.shape) * (high - low + 1))
    return np.where(np.isfinite(uniform), uniform, states.clip(low, high))


def _corners(target: Target, base: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    groups = [target.layout.positions[rv.name].ravel() for rv in target.model.free_RVs]
    groups = [group for group in groups if group.size and target.whole[group].all()]
    if len(groups) > _MOST_LABELS:  # a chain written as a loop, whose variables act as one
        groups = [np.concatenate(groups)]
    for group in groups:
        low, high = target.support[:, group]
        for label in _labels(low.min(), high.max()):
            for values in _arrangements(base[group], label, low.min(), high.max(), rng):
                state = base.copy()
                state[group] = values.clip(low, high)
                yield state


def _labels(low: float, high: float) -> Floats:
    if high - low < _MOST_LABELS:
        return np.arange(low, high + 1)
    ends = np.array([low, low + 1, high - 1, high])
    return ends[np.isfinite(ends)]


def _arrangements(
    values: Floats, label: float, low: float, high: float, rng: np.random.Generator
) -> Iterator[Floats]:
    """All of one label; none of it; and just one."""
    yield np.full_like(values, label)
    if values.size > 1:
        without = np.where(values == label, label + 1 if label < high else low, values)
        yield without
        yield np.where(np.arange(values.size) == rng.integers(values.size), label, without)
