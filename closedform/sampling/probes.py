"""Points at which a model might have mass that its chains have not found."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import find_rng_nodes, replace_rng_nodes, reseed_rngs

from closedform.exact.inputs import Floats
from closedform.sampling import graphs
from closedform.sampling.graphs import Variable
from closedform.sampling.structure import Structure
from closedform.sampling.target import Target

# Prior draws are interpreted, a long path step by step, so a large model gets fewer.
_PRIOR_VALUES, _FEWEST_PRIORS, _MOST_PRIORS = 20_000, 50, 600
_STEPS = 200
_LOG_REACH = 20
_DATA_LEVELS = np.linspace(0, 1, 21)
# A flat prior, a custom one with no `random`, or parameters too extreme to draw from.
_NO_DRAW = (NotImplementedError, ValueError, ArithmeticError)
_made: WeakKeyDictionary[Structure, dict[object, "_Priors"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Probes:
    """Unconstrained positions: draws of the `priors`, and the chains' position with a change."""

    priors: Floats
    nearby: Floats

    @classmethod
    def of(
        cls,
        target: Target,
        point: Floats,
        centre: Floats,
        spread: Floats,
        rng: np.random.Generator,
        brief: bool = False,
    ) -> "Probes":
        """The chains are at `point` of the free variables, which is `centre` unconstrained."""
        count = int(np.clip(_PRIOR_VALUES // centre.size, _FEWEST_PRIORS, _MOST_PRIORS))
        count = _FEWEST_PRIORS if brief else count
        priors = prior_positions(target, point, count, rng)
        priors = np.where(np.isfinite(priors), priors, centre)
        # Steps of every size and reflections serve where a prior is flat or a Potential has modes.
        size = (_STEPS, centre.size)
        steps = centre + spread * 10 ** rng.uniform(0.5, 4, (_STEPS, 1)) * rng.normal(size=size)
        mirrored = centre * rng.choice([-1, 1], (_STEPS // 4, centre.size))
        # A heavy-tailed or mixed likelihood has a mode at its data, however far from the prior.
        data = target.observed[np.isfinite(target.observed)]
        values = np.quantile(data, _DATA_LEVELS, method="nearest") if data.size else data
        at_data = np.repeat(values, 5)[:, None] + np.zeros(centre.size)
        # Among many elements a change in all lands nowhere, so most change one alone.
        singly = _one_element_of(np.vstack([priors, steps, at_data]), centre, target, rng)
        nearby = np.vstack([singly, steps[::2], mirrored, at_data[::5], *_flipped(target, centre)])
        reach = reach_of(target)
        priors, nearby = (
            target.nearest_possible(x.clip(centre - reach, centre + reach))
            for x in (priors, nearby)
        )
        return cls(priors, np.unique(nearby, axis=0))


def _flipped(target: Target, centre: Floats) -> Iterator[Floats]:
    """`centre` with each bounded discrete array, and then all of them, at an end or reversed.

    Elements that hold each other in place, as spins do, may have another mode there.
    """
    bounded, coordinates = np.isfinite(target.bounds).all(axis=0), np.arange(centre.size)
    low, high = np.where(bounded, target.bounds, centre)
    arrays = (own for own in target.unconstrained.positions.values() if own.size > 1)
    for own in (*arrays, coordinates):
        if (changed := bounded & np.isin(coordinates, own)).any():
            yield np.where(changed, [low, high, low + high - centre], centre)


def reach_of(target: Target) -> Floats:
    """Far out on a log scale, underflow gives a density peaks that the model does not have."""
    transforms = (target.model.rvs_to_transforms[rv] for rv in target.model.free_RVs)
    linear = [getattr(own, "name", None) in (None, "ordered", "zerosum") for own in transforms]
    sizes = [value.size for value in target.start]
    return np.repeat(np.where(linear, np.inf, _LOG_REACH), sizes)


def _one_element_of(
    changed: Floats, centre: Floats, target: Target, rng: np.random.Generator
) -> Floats:
    """`centre` with one element from each row, of a variable picked with no regard to its size."""
    variables = [own.ravel() for own in target.unconstrained.positions.values() if own.size]
    chances = np.concatenate([np.full(own.size, 1 / own.size) for own in variables])
    chosen = rng.choice(centre.size, (len(changed), 1), p=chances / len(variables))
    return np.where(np.arange(centre.size) == chosen, changed, centre)


def prior_positions(target: Target, home: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` unconstrained positions, with NaN where a draw is outside a transform's range.

    A variable whose prior has no draws keeps its value in `home`, a point of the free variables.
    """
    inputs = [*target.rows(home), *target.data]
    known, shapes = _made.setdefault(target.structure, {}), tuple(v.shape for v in target.start)
    if shapes not in known:
        known[shapes] = _priors(target, inputs)
    drawn = known[shapes].draw(inputs, count, int(rng.integers(2**63)))
    return np.reshape(drawn, (len(drawn), sum(value.size for value in target.start)))


def _priors(target: Target, inputs: Sequence[object]) -> "_Priors":
    free = target.model.free_RVs
    if (whole := _Priors(target, free)).draw(inputs, 1, seed=0):
        return whole
    return _Priors(target, [rv for rv in free if _Priors(target, [rv]).draw(inputs, 1, seed=0)])


class _Priors:
    """Draws the variables in `drawn`, given the others and the observed values."""

    def __init__(self, target: Target, drawn: Sequence[Variable]) -> None:
        model = target.model
        given = {rv: rv.type() for rv in model.free_RVs}
        held = {rv: value for rv, value in given.items() if rv not in drawn}
        positions = graphs.substitute(
            [graphs.forward(rv, model.rvs_to_transforms[rv], rv) for rv in model.free_RVs],
            held | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs},
        )
        # The lengths of dims belong to this model, whose owner may go on to change them.
        lengths = {
            leaf: leaf.type.make_constant(leaf.get_value())
            for leaf in graphs.data_of(positions)
            if leaf not in target.sources
        }
        flat = pt.concatenate([graphs.tensor(position).ravel() for position in positions])
        outputs = replace_rng_nodes(graphs.substitute([flat], lengths))
        self._generators = find_rng_nodes(outputs)
        self._function = graphs.interpreted([*given.values(), *target.sources], outputs)
        self._busy = threading.Lock()

    def draw(self, inputs: Sequence[object], count: int, seed: int) -> list[Floats]:
        drawn = []
        with self._busy:
            reseed_rngs(self._generators, seed)
            for _ in range(count):
                with suppress(*_NO_DRAW):
                    drawn.append(self._function(*inputs)[0])
        return drawn
