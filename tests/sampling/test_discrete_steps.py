"""The parts of the discrete sampler: its terms, its blocks, and the test that corrects them."""

from itertools import product

import discrete_examples as examples
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy.special import softmax

from closedform.draws.mixing import mcse
from closedform.sampling.discrete import terms
from closedform.sampling.discrete.blocks import Blocks
from closedform.sampling.discrete.sampler import ready
from closedform.sampling.discrete.stillness import held_elsewhere
from closedform.sampling.discrete.surface import Surface
from closedform.sampling.discrete.sweeps import walk
from closedform.sampling.nuts import Run, Start
from closedform.sampling.probes import Probes
from closedform.sampling.target import prepare

pytestmark = pytest.mark.xdist_group("discrete")
RUN = Run(length=100, tune=100, target_accept=0.9)


def written_in_many_ways():
    with pm.Model() as model:
        scale, z = pm.HalfNormal("scale"), pm.Bernoulli("z", 0.3, shape=5)
        spins, moves = 2.0 * z - 1, pm.Dirichlet("moves", np.ones((3, 3)))
        pm.Potential("sums", -(scale * (spins[1:] * spins[:-1]).sum() - z.sum() / scale) / 3)
        pm.Potential("products", spins[1:] @ spins[:-1] + z.sum() * z.sum() + np.arange(5.0) @ z)
        states = [pm.DiscreteUniform("s", 0, 2)]
        for step, y in enumerate([0.0, 1.0, 0.3, 2.5, 0.1, 0.7, 1.9]):
            states.append(pm.Categorical(f"s{step}", moves[states[-1]]))
            pm.Normal(f"y{step}", states[-1] * scale, pm.Data(f"sd{step}", 1 + y), observed=y)
        stacked = pt.stack([scale, *(scale * own for own in states[::-1]), z[0]])
        pm.Normal("all", stacked, observed=np.arange(10))
    return model


def test_the_terms_add_up_to_the_density(seed):
    target, rng = prepare(written_in_many_ways(), []), np.random.default_rng(seed)
    split = terms._in_terms(target.structure, tuple(target.unconstrained.shapes.values()))
    start = target.flat_start
    for position in target.nearest_possible(start + rng.normal(size=(20, start.size))):
        [found] = split.evaluate_outputs(position, *target.data)
        assert found.sum() == pytest.approx(target.logp(position))
    assert found.size > 50


def test_probes_are_whole_numbers_within_the_support(seed):
    target, rng = prepare(examples.two_change_points()[0], []), np.random.default_rng(seed)
    centre = target.flat_start
    probes = Probes.of(target, target.surface(centre[None])[1][0], centre, np.ones(5), rng)
    years = np.vstack([probes.priors, probes.nearby])[:, :2]
    assert np.array_equal(years, years.round())
    assert (years[:, 0].min(), years[:, 0].max(), years[:, 1].max()) == (0, 98, 99)


def spins():
    with pm.Model() as model:
        z = pm.Categorical("z", [0.2, 0.5, 0.3], shape=6)
        pm.Potential("chain", 1.0 * pt.eq(z[1:], z[:-1]).sum())
    return prepare(model, [])


@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_chain_is_one_block_and_a_wrong_one_does_not_bias_it(is_wrong, seed):
    target = spins()
    walkers = ready(target, RUN, [Start.of(target)], [seed])
    kernel, blocks = walkers.kernel, walkers.kernel.blocks
    assert blocks.parents.tolist() == [-1, 0, 1, 2, 3, 4]
    if is_wrong:  # as if the states were independent
        alone = Blocks(*blocks[:2], np.full(6, -1), np.zeros(6, np.intp), blocks.owners)
        kernel = kernel._replace(blocks=alone)
    surface = Surface.of(walkers.program)
    drawn = walk(surface, kernel, walkers.points[0], 40_000, 5, 0.0, walkers.rngs[0])
    assert (drawn.refused[0] > 0) == is_wrong

    every = np.array(list(product(range(3), repeat=6)))
    logs = np.log([0.2, 0.5, 0.3])[every].sum(axis=1) + (np.diff(every) == 0).sum(axis=1)
    for feature in (lambda z: z, lambda z: z == 1, lambda z: np.diff(z) == 0):
        for series, exact in zip(
            feature(drawn.positions).T, softmax(logs) @ feature(every), strict=True
        ):
            assert abs(series.mean() - exact) < 5.5 * mcse(1.0 * series[None])


@pytest.mark.parametrize(("cost", "is_stuck"), [(0.0, True), (1e5, False)])
def test_a_stuck_indicator_is_told_from_a_certain_one(cost, is_stuck, seed):
    with pm.Model() as model:
        on, hub = pm.Bernoulli("on", 0.5), pm.Normal("hub", 0, 100)
        pm.Normal("spokes", hub, 0.1, shape=4)  # which keep a leap from taking the hub along
        pm.Potential("pull", -((hub - 20 * on) ** 2) / 2 - pm.Data("cost", cost) * on)
    target = prepare(model, [])
    home = Start.after(np.zeros((2, 6)), target.whole_coordinates)
    found = held_elsewhere(target, RUN, home, np.array([0]), np.random.default_rng(seed))
    assert found[:, 0].tolist() == [1] * is_stuck
