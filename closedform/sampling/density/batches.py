"""A graph evaluated at many points in one call, with nothing to compile."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import Constant, node_rewriter, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import EquilibriumGraphRewriter, out2in
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.tensor.random.type import RandomType

from closedform.sampling import graphs
from closedform.sampling.graphs import Variable

type Inputs = Sequence[NDArray[Any]]

_VALUES_AT_ONCE = 4_000_000  # in any one intermediate array


def lowered(outputs: Sequence[Variable]) -> list[Variable]:
    """A copy with no dims, in which bad parameters give -inf and do not raise."""
    with graphs.COMPILING:
        return rewrite_graph(
            [graphs.tensor(output) for output in outputs],
            include=("lower_xtensor",),
            custom_rewrite=out2in(local_check_parameter_to_ninf_switch),
            clone=True,
        )


def inlined(outputs: Sequence[Variable], kept: Callable[[Variable], object]) -> list[Variable]:
    """With no Op that hides a graph, which would run point by point, but for those to be `kept`."""

    @node_rewriter([OpFromGraph])
    def inline(graph: Any, node: Any) -> list[Variable] | None:
        [output, *_] = (own for own in node.outputs if not isinstance(own.type, RandomType))
        return None if kept(output) else inline_ofg_node(node)

    rewriter = EquilibriumGraphRewriter([inline], max_use_ratio=100)
    with graphs.COMPILING:
        return lowered(rewrite_graph(list(outputs), (), custom_rewrite=rewriter, clone=True))


def as_tensors(
    inputs: Sequence[Variable], outputs: Sequence[Variable]
) -> tuple[list[Variable], list[Variable]]:
    """A `lowered` copy of a graph, with plain tensors in place of its `inputs`."""
    plain = {own: graphs.tensor(own).type() for own in inputs}
    swaps = {own: own.type.filter_variable(new) for own, new in plain.items()}
    return list(plain.values()), lowered(graphs.substitute(outputs, swaps))


class Batched:
    """`outputs` for each row of the `varying` inputs, given the `fixed` ones."""

    def __init__(
        self, varying: Sequence[Variable], fixed: Sequence[Variable], outputs: Sequence[Variable]
    ) -> None:
        self._inputs, self._outputs = as_tensors([*varying, *fixed], outputs)
        self._varying = len(varying)
        rows = {
            own: pt.tensor(dtype=own.dtype, shape=(None, *own.type.shape))
            for own in self._inputs[: self._varying]
        }
        batch = vectorize_graph(inlined(self._outputs, graphs.is_random), rows)
        # What depends on no varying input has no axis of rows.
        pairs = zip(batch, self._outputs, strict=True)
        batch = [pt.shape_padleft(many, 1 + one.ndim - many.ndim) for many, one in pairs]
        self._function = graphs.interpreted([*rows.values(), *self._inputs[len(rows) :]], batch)

    def __call__(self, varying: Inputs, fixed: Inputs) -> list[NDArray[Any]]:
        """Each of `varying`, and each output, has the rows on its first axis."""
        count, step = len(varying[0]), self._rows_at_once(varying, fixed)
        parts = [
            self._rows([values[start : start + step] for values in varying], fixed)
            for start in range(0, count, step)
        ]
        return [np.concatenate(own) for own in zip(*parts, strict=True)]

    def _rows(self, varying: Inputs, fixed: Inputs) -> list[NDArray[Any]]:
        outputs = self._function(*varying, *fixed)
        return [np.broadcast_to(own, (len(varying[0]), *own.shape[1:])) for own in outputs]

    def _rows_at_once(self, varying: Inputs, fixed: Inputs) -> int:
        first = [*(values[0] for values in varying), *fixed]
        largest = max(self._largest_constant, *(np.size(value) for value in first), 1)
        # A kernel over its rows is as large as a model's arrays get, so small ones go unmeasured.
        if len(varying[0]) * largest**2 > _VALUES_AT_ONCE:
            largest = max(np.size(values[0]) for values in varying)
            largest = max([largest, *map(int, self._sizes(*first)), 1])
            return max(_VALUES_AT_ONCE // largest, 1)
        return len(varying[0])

    @cached_property
    def _largest_constant(self) -> int:
        leaves = graph_inputs(self._outputs)
        return max((np.size(own.data) for own in leaves if isinstance(own, Constant)), default=1)

    @cached_property
    def _sizes(self) -> Any:
        """Those of the intermediate arrays that each row has its own copy of."""
        varying = dict.fromkeys(self._inputs[: self._varying])
        for node in toposort(self._outputs):
            if any(own in varying for own in node.inputs):
                varying |= dict.fromkeys(node.outputs)
        arrays = [own for own in varying if isinstance(own.type, pt.TensorType) and own.ndim]
        sizes = graphs.interpreted(self._inputs, [own.shape for own in arrays], rewritten=False)
        return lambda *point: [np.prod(shape) for shape in sizes(*point)]
