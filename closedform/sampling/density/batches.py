"""A graph evaluated at many points in one call."""

import math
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
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from closedform.sampling import graphs
from closedform.sampling.graphs import Variable

type Inputs = Sequence[NDArray[Any]]

_VALUES_AT_ONCE = 4_000_000  # in any one intermediate array
_WORTH_COMPILING = 100_000  # steps of a scan, which take some seconds to interpret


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


@node_rewriter([Blockwise])
def _index_at_once(graph: Any, node: Any) -> list[Variable] | None:
    """`mu[z]` at many points as one index, which PyTensor would run point by point."""
    op, (array, *indices) = node.op.core_op, node.inputs
    if not isinstance(op, Subtensor | AdvancedSubtensor) or node.op.batch_ndim(node) != 1:
        return None
    if tuple(op.idx_list) != tuple(range(len(indices))) or any(i.dtype == "bool" for i in indices):
        return None
    ndim = max(index.ndim for index in indices)
    rows = (pt.arange(array.shape[0]), *indices)
    picked = array[tuple(pt.expand_dims(own, tuple(range(1, 1 + ndim - own.ndim))) for own in rows)]
    return [node.outputs[0].type.filter_variable(picked)]


class Batched:
    """`outputs` for each row of the `varying` inputs, given the `fixed` ones."""

    def __init__(
        self, varying: Sequence[Variable], fixed: Sequence[Variable], outputs: Sequence[Variable]
    ) -> None:
        self._inputs, self._outputs = as_tensors([*varying, *fixed], outputs)
        self._varying = self._inputs[: len(varying)]
        self._loops = any(isinstance(node.op, Scan) for node in toposort(self._outputs))
        leaves = graph_inputs(self._outputs)
        self._constants = [np.size(own.data) for own in leaves if isinstance(own, Constant)]

    def __call__(self, varying: Inputs, fixed: Inputs) -> list[NDArray[Any]]:
        """Each of `varying`, and each output, has the rows on its first axis."""
        count, first = len(varying[0]), [*(values[0] for values in varying), *fixed]
        largest = max(1, *self._constants, *map(np.size, first))
        if self._loops and count * largest > _WORTH_COMPILING:
            each = (self._compiled(*row, *fixed) for row in zip(*varying, strict=True))
            return [np.array(own) for own in zip(*each, strict=True)]
        # A kernel over its rows is as large as a model's arrays get, so small ones go unmeasured.
        step = count if count * largest**2 <= _VALUES_AT_ONCE else self._rows_at_once(first)
        parts = [
            self._rows([values[start : start + step] for values in varying], fixed)
            for start in range(0, count, step)
        ]
        return [np.concatenate(own) for own in zip(*parts, strict=True)]

    def _rows(self, varying: Inputs, fixed: Inputs) -> list[NDArray[Any]]:
        outputs = self._vectorised(*varying, *fixed)
        return [np.broadcast_to(own, (len(varying[0]), *own.shape[1:])) for own in outputs]

    def _rows_at_once(self, first: Inputs) -> int:
        largest = max([1, *map(math.prod, self._shapes(*first))])
        return max(_VALUES_AT_ONCE // int(largest), 1)

    @cached_property
    def _vectorised(self) -> Callable[..., list[NDArray[Any]]]:
        rows = {x: pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in self._varying}
        batch = vectorize_graph(inlined(self._outputs, graphs.is_random), rows)
        with graphs.COMPILING:
            batch = rewrite_graph(batch, (), custom_rewrite=out2in(_index_at_once))
        # What depends on no varying input has no axis of rows.
        pairs = zip(batch, self._outputs, strict=True)
        batch = [pt.shape_padleft(many, 1 + one.ndim - many.ndim) for many, one in pairs]
        return graphs.interpreted([*rows.values(), *self._inputs[len(rows) :]], batch)

    @cached_property
    def _compiled(self) -> Callable[..., list[NDArray[Any]]]:
        """A scan runs point by point and step by step, so a long one pays for Numba."""
        return graphs.interpreted(self._inputs, self._outputs, graphs.NUMBA)

    @cached_property
    def _shapes(self) -> Callable[..., list[NDArray[Any]]]:
        """Those of the arrays that each row has its own copy of."""
        own = graphs.downstream(self._outputs, self._varying)
        shapes = [x.shape for x in own if isinstance(x.type, pt.TensorType) and x.ndim]
        return graphs.interpreted(self._inputs, shapes, graphs.AS_WRITTEN)
