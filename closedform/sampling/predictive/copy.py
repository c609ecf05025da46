"""A fresh copy of an observed variable, given the free variables."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymc.distributions.distribution import PartialObservedRV

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.density.batches import Batched
from closedform.sampling.density.support import is_whole
from closedform.sampling.graphs import Variable
from closedform.sampling.predictive.graph import CopyGraph
from closedform.sampling.target import Target


@dataclass(frozen=True, eq=False)
class FreshCopy:
    """`points` are `[point, free element]`, and `elements` are flat indices into `shape`."""

    target: Target
    shape: tuple[int, ...]
    _graph: CopyGraph

    @classmethod
    def of(cls, target: Target, name: str) -> "FreshCopy":
        observed = {rv.name: rv for rv in target.model.observed_RVs}
        if name not in observed:
            raise ValueError(
                f"{name!r} is not an observed variable; the model has {list(observed) or 'none'}"
            )
        if isinstance(observed[name].owner.op, PartialObservedRV):
            raise ValueError(f"{name!r} has no draws given its missing values, which it depends on")
        graph = CopyGraph.of(target, observed[name])
        start = target.structure.evaluate_outputs(*target.start, *target.data)[: len(graph.free)]
        shape, own = (tuple(each.tolist()) for each in graph.shapes(*start, *target.data))
        if own != shape:
            raise ValueError(f"{name!r} has draws of shape {own}, and data of shape {shape}")
        copy = cls(target, shape, graph)
        try:
            # The starting point may be too extreme to draw at, which says nothing of the others.
            with suppress(ValueError, ArithmeticError):
                point = np.concatenate([value.ravel() for value in start], dtype=np.float64)
                copy.draw(point[None], np.arange(1), np.random.default_rng(0))
        except NotImplementedError as error:
            raise ValueError(f"{name!r} has no draws: its distribution has no `random`") from error
        return copy

    def draw(self, points: Floats, elements: Positions, rng: np.random.Generator) -> Floats:
        """`[point, element]`, of one independent copy for each point."""
        fixed, places = self._located(elements)
        drawn, rows = np.empty((len(points), len(places))), self.target.rows(points)
        if drawn.size:
            done = 0
            for part in self._graph.draws(rows, fixed, rng):
                drawn[done : done + len(part)] = part.reshape(len(part), -1)[:, places]
                done += len(part)
        return drawn

    @property
    def elementwise(self) -> bool:
        return self._graph.axes == len(self.shape)

    def kinds(self) -> Positions:
        """For each element a number, shared only by elements that have the same distribution.

        Their parameters must be made in the same way from equal data. To be equal at a few
        points is not enough: so are most of the rates on either side of a change point.
        """
        size = math.prod(self.shape)
        fixed, places = self._located(np.arange(size))
        rows = len(fixed[-1])
        marks = self._graph.marks(*self._start, *fixed)
        columns = [mark.reshape(rows, -1) for mark in marks if len(mark) == rows]
        kinds = np.zeros(rows, np.intp)
        for own in columns:  # one by one, since a common dtype could round integers together
            pairs = np.column_stack([kinds, np.unique(own, axis=0, return_inverse=True)[1]])
            kinds = np.unique(pairs @ [rows, 1], return_inverse=True)[1]
        row, place = np.divmod(places, size // rows)
        return kinds[row] * (size // rows) + place

    def at_most(self, points: Floats, values: Floats, elements: Positions) -> Floats | None:
        """The cdf `[point, level, element]` at `values[level, element]`, or None if it has none."""
        if len(np.unique(elements)) < len(elements):
            raise ValueError("elements must not repeat")
        graph, rows = self._graph, self.target.rows(points)
        fixed, places = self._located(elements)
        # Elements that come along with the wanted ones are evaluated at 0, and dropped.
        filled = np.zeros(len(fixed[-1]) * math.prod(self.shape[graph.axes :]))

        def at(function: Batched, level: Floats) -> Floats:
            filled[places] = level
            given = filled.reshape(-1, *self.shape[graph.axes :])
            return np.exp(function(rows, [*fixed, given, places])[0])

        values = np.floor(values) if is_whole(graph.piece) else np.asarray(values, float)
        if graph.logcdf:
            finite = np.where(np.isinf(values), 0, values)
            cdf = np.stack([at(graph.logcdf, level) for level in finite], axis=1)
        elif graph.logpmf and (support := graph.support(rows, fixed)):
            cdf = np.zeros((len(points), *values.shape))
            for value in support:
                cdf += at(graph.logpmf, np.array(value))[:, None] * (value <= values)
        else:
            return None
        return np.where(np.isinf(values), values > 0, cdf).clip(0, 1)

    def normal(self) -> tuple[Variable, Variable] | None:
        """The flat mean and noise variance of a Normal or an MvNormal.

        They are graphs of the `values` and the `data` of the target's structure.
        """
        return self._graph.normal

    @cached_property
    def _start(self) -> list[NDArray[Any]]:
        return self.target.rows(self.target.start_point)

    def _located(self, elements: Positions) -> tuple[list[NDArray[Any]], Positions]:
        """The data with the indices of the rows that hold `elements`, and their places in those."""
        axes = self._graph.axes
        width = math.prod(self.shape[axes:])
        row, place = np.divmod(np.asarray(elements, np.intp), width)
        rows, which = np.unique(row, return_inverse=True)
        picks = np.unravel_index(rows, self.shape[:axes] or (1,))
        return [*self.target.data, *picks], which * width + place
