"""A model that is recognised from an earlier one must be that model, but for its data."""

from collections import deque

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from closedform.sampling import structure
from closedform.sampling.target import prepare

FAMILIES = {pm.Normal: stats.norm, pm.Laplace: stats.laplace, pm.Cauchy: stats.cauchy}
CHOICES = {
    "family": list(FAMILIES),
    "constant": [1.0, 2.0, 1.0 + 1e-9],
    "centre": [0.5, -3.0],
    "y": [(1.0,), (1.0, 2.5)],
    "swapped": [False, True],
    "transform": [None, pm.distributions.transforms.log],
    "penalty": ["none", "potential", "deterministic"],
    "size": [1, 2],
}
DESIGNS = st.fixed_dictionaries({name: st.sampled_from(own) for name, own in CHOICES.items()})


def build(family, constant, centre, y, swapped, transform, penalty, size):
    with pm.Model(coords={"k": range(size)}) as model:
        first, second = pm.Data("first", centre), pm.Data("second", 4.0)
        first, second = (second, first) if swapped else (first, second)
        x = pm.Normal("x", first + 9, constant, dims="k", default_transform=transform)
        family("y", x.sum() + second, 2.0, observed=pm.Data("rows", np.array(y)))
        if penalty != "none":
            (pm.Potential if penalty == "potential" else pm.Deterministic)("p", -x.sum())
    return model


def by_hand(x, family, constant, centre, y, swapped, transform, penalty, size):
    first, second = (4.0, centre) if swapped else (centre, 4.0)
    prior = size * stats.norm.logpdf(x, first + 9, constant) - size * x * (penalty == "potential")
    start = np.log(first + 9) if transform else first + 9
    return prior + FAMILIES[family].logpdf(y, size * x + second, 2.0).sum(), [start] * size


@given(DESIGNS, DESIGNS, st.sampled_from(list(CHOICES)))
def test_models_that_differ_in_one_thing_are_never_confused(design, other, changed):
    for own in (design, design | {changed: other[changed]}):
        made = prepare(build(**own), ["p"])
        height, start = by_hand(0.7, **own)
        assert made.log_density(np.full((1, own["size"]), 0.7)) == pytest.approx(height, rel=1e-7)
        assert made.flat_start == pytest.approx(start)


def test_new_data_need_no_new_log_density(monkeypatch):
    monkeypatch.setattr(structure, "_recent", deque())
    design = {name: own[-1] for name, own in CHOICES.items()}
    first = prepare(build(**design), [])
    monkeypatch.setattr(structure, "log_joint", None)
    assert prepare(build(**design | {"centre": 7.0}), []).structure is first.structure


def test_a_constant_that_is_refilled_is_not_recalled():
    def height(rows):
        with pm.Model() as model:
            pm.Normal("y", pm.Flat("x") + rows, observed=np.zeros(2))
        return prepare(model, [])

    rows = np.array([1.25, 2.0])
    height(rows)
    before, rows[:] = rows.copy(), 5.0
    for own in (before, rows):
        assert height(own).log_density(np.zeros((1, 1))) == pytest.approx(
            stats.norm.logpdf(own).sum()
        )


@pytest.mark.parametrize("high", [2.0, 3.0])
def test_what_hides_outside_the_graph_is_not_recalled(high):
    with pm.Model() as bounded:
        pm.Normal("x", transform=pm.distributions.transforms.Interval(-1, high))
    with pm.Model() as custom:
        pm.CustomDist("x", logp=lambda x: -high * x**2)
    assert np.isfinite(prepare(bounded, []).log_density(np.array([[2.5]]))) == (high > 2.5)
    assert prepare(custom, []).log_density(np.ones((1, 1))) == -high
