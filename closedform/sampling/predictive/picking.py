"""A random graph, rebuilt for some of its rows alone."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pytensor.tensor as pt
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.subtensor import AdvancedSubtensor

from closedform.sampling import graphs
from closedform.sampling.graphs import Variable
from closedform.sampling.predictive.recipes import recipe_of, unshuffled

type _Picks = Mapping[int, Variable]  # for some axes, a vector of indices each, of one length


_DEEPEST = 40  # a loop that was unrolled in Python is deeper than Python recurses


class Picker:
    """Moves an index towards the leaves of a graph, so that no other row is computed.

    `marks` collects what is indexed in the end: data by its values, and else the index itself.
    """

    def __init__(self, varying: set[Variable], count: Variable) -> None:
        self.marks: list[Variable] = []
        self._varying, self._count = varying, count
        self._done: dict[Any, Variable] = {}

    def pick(self, variable: Variable, picks: _Picks, depth: int = 0) -> Variable:
        """`[pick, other axes...]`, with a first axis of 1 where all the picks are the same."""
        key = variable, *picks.items()
        if key not in self._done:
            self._done[key] = self._picked(variable, picks, depth + 1)
        return self._done[key]

    def _picked(self, variable: Variable, picks: _Picks, depth: int) -> Variable:
        if recipe := recipe_of(variable):
            parameters = [self.pick(own, picks) for own in recipe.parameters]
            others = tuple(variable.shape)[len(picks) : recipe.axes]
            return recipe.make(*parameters, size=(self._count, *others))
        random = graphs.is_random(unshuffled(variable))
        if not random and all(variable.broadcastable[axis] for axis in picks):
            return variable.squeeze(tuple(picks))[None]
        varies = variable in self._varying
        if random or (varies and variable.owner and depth < _DEEPEST):
            inner = partial(self.pick, depth=depth)
            if (found := _through(variable.owner, picks, inner)) is not None:
                return found
        index = [0 * own if variable.broadcastable[axis] else own for axis, own in picks.items()]
        found = pt.moveaxis(variable, tuple(picks), tuple(range(len(picks))))[tuple(index)]
        self.marks += index if varies else [found]
        return found


def _through(node: Any, picks: _Picks, pick: Callable[..., Variable]) -> Variable | None:
    """The picks of a node's output, from those of its inputs, where they are known to follow."""
    op, first = node.op, node.inputs[0]
    if isinstance(op, Elemwise) and len(node.outputs) == 1:
        return Elemwise(op.scalar_op)(*(pick(own, picks) for own in node.inputs))
    if isinstance(op, DimShuffle):
        order = op.new_order
        inner = dict(
            sorted((order[axis], own) for axis, own in picks.items() if order[axis] != "x")
        )
        left = [axis for axis in range(first.ndim) if axis not in inner]
        others = (own for axis, own in enumerate(order) if axis not in picks)
        return pick(first, inner).dimshuffle(
            0, *(x if x == "x" else 1 + left.index(x) for x in others)
        )
    if list(picks) != [0]:
        return None
    if isinstance(getattr(op, "core_op", op), Dot) and first.ndim == node.inputs[1].ndim == 2:
        return pick(first, picks) @ node.inputs[1]
    if isinstance(op, Sum) and min(op.axis or (0,)) > 0:
        return pick(first, picks).sum(op.axis)
    if isinstance(op, AdvancedSubtensor) and tuple(op.idx_list) == (0,):
        index = node.inputs[1]
        return first[pick(index, picks)] if index.ndim and index.dtype != "bool" else None
    return None
