"""Rolling a Python loop over scalar discrete variables into arrays.

Compile time grows faster than a graph does, so a hidden Markov model that was written a step at a
time would take many minutes.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Constant, vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import MakeVector

from closedform.sampling import graphs
from closedform.sampling.graphs import Variable

_SHORTEST = 4


@dataclass(frozen=True, eq=False)
class Loops:
    """`whole` has the discrete values, and where each begins in the flat `position`."""

    position: Variable
    whole: Mapping[Variable, int]

    def with_rolled_stacks(self, output: Variable) -> Variable:
        """A copy in which each `pt.stack` of a loop's scalars is computed as an array."""
        moving, swaps = graphs.downstream([output], self.whole), {}
        for node in toposort([output]):
            stack = node.outputs[0]
            if isinstance(node.op, MakeVector) and stack in moving and len(node.inputs) > _SHORTEST:
                places, batches = zip(*self.rolled(node.inputs), strict=True)
                joined = pt.concatenate(batches)[np.argsort(np.concatenate(places))]
                swaps[stack] = stack.type.filter_variable(joined.astype(stack.dtype))
        return graphs.substitute([output], swaps)[0]

    def rolled(self, items: Sequence[Variable]) -> Iterator[tuple[list[int], Variable]]:
        """Each group of items that are computed alike: their places, and the items as rows."""
        moving = graphs.downstream(items, self.whole)
        groups: dict[Hashable, dict[int, list[Variable]]] = {}
        for place, item in enumerate(items):
            form, leaves = self._form(item, moving)
            groups.setdefault(form, {})[place] = leaves
        for group in groups.values():
            places = list(group)
            if (batch := self._batch(items[places[0]], list(group.values()))) is not None:
                yield places, batch
            else:
                yield from (([place], items[place][None]) for place in places)

    def _form(self, item: Variable, moving: set[Variable]) -> tuple[Hashable, list[Variable]]:
        """The steps that make an item from its leaves: discrete values, and what uses none."""
        leaves: list[Variable] = []
        names: dict[Variable, int] = {}
        steps: list[Hashable] = []
        waiting = [item]
        while waiting:
            own = waiting.pop()
            if own in names:
                steps.append(names[own])
                continue
            names[own] = len(names)
            if own in moving and own.owner:
                steps.append((own.owner.op, own.index, len(own.owner.inputs)))
                waiting += own.owner.inputs
            else:
                steps.append((own.type, own in self.whole))
                leaves.append(own)
        return tuple(steps), leaves

    def _batch(self, first: Variable, leaves: Sequence[Sequence[Variable]]) -> Variable | None:
        """`leaves[item][leaf]` are those of items that have the form of the `first`."""
        varying = [column for column in zip(*leaves, strict=True) if len(set(column)) > 1]
        if len(leaves) < _SHORTEST or not varying or not all(_stacks(own[0]) for own in varying):
            return None
        stand_ins = {column[0]: column[0].type() for column in varying}
        # A leaf may feed another, which has to stay as it is.
        shared = {leaf: leaf for leaf in leaves[0]}
        [template] = graphs.substitute([first], shared | stand_ins)
        rows = {stand_ins[column[0]]: self._stacked(column) for column in varying}
        batch = vectorize_graph(template, rows)
        return batch if batch.ndim > first.ndim else None

    def _stacked(self, column: Sequence[Variable]) -> Variable:
        first = column[0]
        if first in self.whole and not first.ndim:
            return self.position[np.array([self.whole[own] for own in column])].astype(first.dtype)
        if all(isinstance(own, Constant) for own in column):
            return pt.constant(np.array([own.data for own in column], first.dtype))
        return pt.stack(column)


def _stacks(leaf: Variable) -> bool:
    return isinstance(leaf.type, pt.TensorType) and None not in leaf.type.shape
