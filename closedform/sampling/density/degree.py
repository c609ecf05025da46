"""An upper bound on the degree of a graph as a polynomial, read from its operations.

This proves a log density quadratic everywhere. No number of probes could: a wall or a heavier tail
may begin beyond them all. An operation that is not listed here makes the degree infinite.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pytensor.scalar as ps
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import DeepCopyOp, TypeCastingOp
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan
from pytensor.sparse import math as sparse
from pytensor.tensor import basic, extra_ops, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.linalg.solvers.core import SolveBase
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.signal.conv import Convolve1d

from closedform.sampling.graphs import Variable

# They add and rearrange. Their other inputs are whole numbers, of degree 0 or infinity.
_LINEAR = (
    *(ps.Add, ps.Sub, ps.Neg, ps.Identity, ps.Cast, Sum, DimShuffle, DeepCopyOp, TypeCastingOp),
    *(basic.Alloc, basic.Join, basic.Split, basic.MakeVector, basic.ExtractDiag, extra_ops.Repeat),
    *(Reshape, SpecifyShape, JoinDims, SplitDims),
    *(subtensor.Subtensor, subtensor.AdvancedSubtensor),
    *(subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor),
)
_PRODUCTS = (ps.Mul, Dot, Convolve1d, sparse.Dot, sparse.StructuredDot)
# Linear in the inputs at these places, so long as the others are constant.
_LINEAR_IN: dict[type, tuple[int, ...]] = {
    ps.TrueDiv: (0,),
    ps.Switch: (1, 2),
    SolveBase: (1,),
    CheckAndRaise: (0,),
}
_HIGHEST = 2  # any higher degree is as good as infinite, which ends the search in a scan


def degrees(outputs: Sequence[Variable], inputs: Mapping[Variable, float]) -> list[float]:
    """Of each output, given the degrees of some `inputs`. Any other input is a constant."""
    known = dict(inputs)
    for node in toposort(outputs, blockers=list(inputs)):
        given = [known.get(variable, 0) for variable in node.inputs]
        if any(given):
            for output, degree in zip(node.outputs, _of_node(node, given), strict=True):
                # Any other type rounds, or compares.
                smooth = getattr(output, "dtype", None) == "float64" and degree <= _HIGHEST
                known[output] = degree if smooth or not degree else math.inf
    return [known.get(output, 0) for output in outputs]


def _of_node(node: Any, given: Sequence[float]) -> list[float]:
    op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
    if isinstance(op, Scan):
        return _of_scan(op, given, len(node.outputs))
    if isinstance(op, OpFromGraph):
        return degrees(op.inner_outputs, dict(zip(op.inner_inputs, given, strict=True)))
    return [_of_op(op.scalar_op if isinstance(op, Elemwise) else op, node, given)] * len(
        node.outputs
    )


def _of_op(op: Any, node: Any, given: Sequence[float]) -> float:
    if isinstance(op, Shape | Shape_i):
        return 0 if given[0] < math.inf else math.inf  # a mask that varies sets a shape
    if isinstance(op, _LINEAR) or (isinstance(op, extra_ops.CumOp) and op.mode == "add"):
        return max(given)
    if isinstance(op, _PRODUCTS):
        return sum(given)
    if isinstance(op, ps.Second):
        return given[1] if given[0] < math.inf else math.inf
    if isinstance(op, ps.Sqr):
        return 2 * given[0]
    if isinstance(op, ps.Pow):
        power = basic.get_underlying_scalar_constant_value(node.inputs[1], raise_not_constant=False)
        return int(power) * given[0] if not given[1] and _is_small_whole(power) else math.inf
    places = next((places for kind, places in _LINEAR_IN.items() if isinstance(op, kind)), ())
    others = (degree for place, degree in enumerate(given) if place not in places)
    return math.inf if any(others) else max(given)


def _is_small_whole(power: Any) -> bool:
    return not hasattr(power, "owner") and float(power) in (1, 2)


def _of_scan(op: Any, given: Sequence[float], outputs: int) -> list[float]:
    """The degrees at which one more step raises none."""
    if op.info.as_while or given[0]:
        return [math.inf] * outputs
    maps = op.get_oinp_iinp_iout_oout_mappings()
    inner = [given[maps["outer_inp_from_inner_inp"][i]] for i in range(len(op.inner_inputs))]
    while True:
        stepped = degrees(op.inner_outputs, dict(zip(op.inner_inputs, inner, strict=True)))
        fed_back = [
            max([own, *(stepped[at] for at in maps["inner_out_from_inner_inp"][place])])
            for place, own in enumerate(inner)
        ]
        if fed_back == inner:
            break
        inner = fed_back
    # An output begins with the values that the scan was started from.
    return [
        max(
            given[maps["outer_inp_from_outer_out"][place]],
            *(stepped[at] for at in maps["inner_out_from_outer_out"][place]),
        )
        for place in range(outputs)
    ]
