"""A random graph, rebuilt to draw at many points at once."""

from collections.abc import Sequence

import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i

from closedform.sampling.graphs import Variable
from closedform.sampling.predictive.recipes import recipe_of


def generators_of(outputs: Sequence[Variable]) -> list[Variable]:
    return [leaf for leaf in graph_inputs(outputs) if isinstance(leaf.type, RandomType)]


def descendants(outputs: Sequence[Variable], sources: Sequence[Variable]) -> set[Variable]:
    """What depends on the values of `sources`, and not on their shapes alone."""
    found = set(sources)
    for node in toposort(outputs):
        if found.intersection(node.inputs) and not isinstance(node.op, Shape | Shape_i):
            found.update(node.outputs)
    return found


class Stacker:
    """Gives what is random a leading axis of `count` independent copies.

    Its `parameters` that vary become inputs with such an axis. Shapes are those at one point.
    """

    def __init__(self, free: Sequence[Variable]) -> None:
        self.count = pt.lscalar()
        self.parameters: dict[Variable, Variable] = {}
        self._free = free
        self._done: dict[Variable, Variable] = {}

    def stack(self, variable: Variable) -> Variable:
        """Raises NotImplementedError at a loop or a user's function that draws."""
        if variable not in self._done:
            self._done[variable] = self._stacked(variable)
        return self._done[variable]

    def _stacked(self, variable: Variable) -> Variable:
        if recipe := recipe_of(variable):
            stacked = ((own, self.stack(own)) for own in recipe.parameters)
            parameters = [own[None] if many is own else many for own, many in stacked]
            size = self.count, *tuple(variable.shape)[: recipe.axes]
            return recipe.make(*parameters, size=size)
        if variable in descendants([variable], generators_of([variable])):
            node = variable.owner
            if any(isinstance(own.type, RandomType) for own in node.inputs):
                raise NotImplementedError
            swaps = {own: many for own in node.inputs if (many := self.stack(own)) is not own}
            return vectorize_graph(variable, swaps)
        if variable in descendants([variable], self._free):
            many = pt.tensor(dtype=variable.dtype, shape=(None, *variable.type.shape))
            return self.parameters.setdefault(variable, many)
        return variable
