"""The posterior of a model whose log density is quadratic, from that density's gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import pytensor.tensor as pt
from scipy import linalg

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.density.batches import Batched, as_tensors
from closedform.sampling.density.degree import degrees
from closedform.sampling.graphs import Variable
from closedform.sampling.structure import Structure
from closedform.sampling.target import Target

type NotGaussian = Literal["not_gaussian", "too_many_elements", "improper"]

MAX_ELEMENTS = 4000
"""Of the free variables. Their dense matrices then take about 1 GB."""

# A linear function's slope is exact at any step, and beside this one no offset or unit matters.
_STEP = 2.0**200
_NEWTON_STEPS = 3
_PROBES = 8
_AT_ONCE = 10_000_000
_made: WeakKeyDictionary[Structure, dict[object, Batched | None]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Affine:
    """`centre + slopes @ (position - mean)`, where `mean` is that of the posterior."""

    centre: Floats
    slopes: Floats


@dataclass(frozen=True, eq=False)
class Gaussian:
    """In the unconstrained space. The covariance is `root @ root.T`, and `root` is triangular.

    `peak` is the log density at the mean. `noise` is how far the model's own gradient strays from
    this distribution's by rounding, in sd.
    """

    target: Target
    mean: Floats
    precision: Floats
    root: Floats
    peak: float
    noise: float

    @classmethod
    def of(cls, target: Target, priors: bool = False) -> "Gaussian | NotGaussian":
        """That of the whole density or of the `priors` alone, or else why there is none."""
        if (function := _quadratic(target.structure, priors)) is None:
            return "not_gaussian"
        if (size := len(target.unconstrained.labels)) > MAX_ELEMENTS:
            return "too_many_elements"

        def gradient(positions: Floats) -> Floats:
            return _at(function, target, positions)[:, 1:]

        precision = -gradient(_STEP * np.eye(size)) / _STEP
        if (root := _root_of_inverse(precision)) is None:
            return "improper"
        mean = np.zeros(size)
        for _ in range(_NEWTON_STEPS):  # one would do, but for rounding
            mean = mean + root @ (gradient(mean[None])[0] @ root)
        # Fixed, so that the resolution is the model's own and no seed's.
        scores = np.random.default_rng(0).normal(size=(_PROBES, size))
        found = _at(function, target, np.vstack([mean, mean + scores @ root.T]))
        noise = np.abs(found[1:, 1:] @ root + scores).max()
        if not np.isfinite(found).all() or noise > 0.1:
            return "improper"
        return cls(target, mean, precision, root, float(found[0, 0]), float(noise))

    @cached_property
    def log_determinant(self) -> float:
        """Of the covariance."""
        return 2 * float(np.log(np.diag(self.root)).sum())

    @property
    def log_integral(self) -> float:
        return self.peak + (self.log_determinant + len(self.mean) * np.log(2 * np.pi)) / 2

    def rounding_of_integral(self, epsilon: float) -> float:
        """What a relative error of `epsilon` in the precision and the data does to it."""
        covariance, sizes = np.abs(self.root @ self.root.T), np.abs(self.precision)
        offset = np.abs(self.mean) @ np.sqrt(np.diag(sizes))
        rows = len(self.mean) + self.target.observed.size
        sensitivity = np.sum(covariance * sizes) + abs(self.peak) + offset * np.sqrt(rows)
        return float(epsilon * sensitivity + self.noise * np.sqrt(rows))

    def affine(self, graph: Variable, elements: Positions | slice = slice(None)) -> Affine | None:
        """Some `elements` of a graph of the unconstrained values, if it is affine in them."""
        if (function := _of_degree(self.target.structure, graph, 1)) is None:
            return None
        steps = np.vstack([self.mean, _STEP * np.eye(len(self.mean))])
        origin = _at(function, self.target, 0 * steps[:1])
        parts = np.array_split(steps, min(origin.size * len(steps) // _AT_ONCE + 1, len(steps)))
        values = np.vstack([_at(function, self.target, part)[:, elements] for part in parts])
        values[1:] -= origin[:, elements]
        values[1:] /= _STEP
        return Affine(values[0], values[1:].T) if np.isfinite(values).all() else None

    def value_of(self, graph: Variable) -> Floats | None:
        """A flattened graph of the unconstrained values, unless it depends on them."""
        function = _of_degree(self.target.structure, graph, 0)
        return _at(function, self.target, self.mean[None])[0] if function else None


def _root_of_inverse(precision: Floats) -> Floats | None:
    if not np.isfinite(precision).all():
        return None
    try:
        lower = linalg.cholesky((precision + precision.T) / 2, lower=True, overwrite_a=True)
    except linalg.LinAlgError:
        return None
    return linalg.solve_triangular(lower, np.eye(len(lower)), lower=True, overwrite_b=True).T


def _at(function: Batched, target: Target, positions: Floats) -> Floats:
    values = [positions[:, at] for at in target.unconstrained.positions.values()]
    outputs = function(values, target.data)
    return np.hstack([output.reshape(len(positions), -1) for output in outputs], dtype=float)


def _quadratic(structure: Structure, priors: bool) -> Batched | None:
    """The log density and its gradient, if it is quadratic."""
    known = _made.setdefault(structure, {})
    if priors not in known:
        graph = pt.add(*structure.terms[: len(structure.values)], 0.0) if priors else structure.logp
        known[priors] = None
        if found := _polynomial(structure, graph, 2):
            values, data, logp = found
            slopes = pt.grad(logp, values, disconnected_inputs="ignore")
            known[priors] = Batched(values, data, [logp, *slopes])
    return known[priors]


def _of_degree(structure: Structure, graph: Variable, most: int) -> Batched | None:
    known = _made.setdefault(structure, {})
    if (graph, most) not in known:
        found = _polynomial(structure, graph, most)
        known[graph, most] = found and Batched(found[0], found[1], [found[2]])
    return known[graph, most]


def _polynomial(
    structure: Structure, graph: Variable, most: int
) -> tuple[Sequence[Variable], Sequence[Variable], Variable] | None:
    """The values, the data and the graph as plain tensors, if its degree is at `most` this."""
    if any(value.dtype != "float64" for value in structure.values):
        return None
    inputs, [plain] = as_tensors([*structure.values, *structure.data], [graph])
    values, data = inputs[: len(structure.values)], inputs[len(structure.values) :]
    return (values, data, plain) if degrees([plain], dict.fromkeys(values, 1))[0] <= most else None
