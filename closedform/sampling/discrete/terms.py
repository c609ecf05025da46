"""A model's log density as a vector of small terms, which show what depends on what."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Constant, rewrite_graph
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Dot, Sum

from closedform.sampling import graphs
from closedform.sampling.density.batches import lowered
from closedform.sampling.density.support import is_whole
from closedform.sampling.discrete.loops import Loops
from closedform.sampling.graphs import Variable
from closedform.sampling.nutpie_api import Program
from closedform.sampling.structure import Shapes, Structure
from closedform.sampling.target import Target

_made: WeakKeyDictionary[Structure, dict[Shapes, Structure]] = WeakKeyDictionary()


def program_of_terms(target: Target) -> Program:
    """The compiled model, whose outputs are terms that add up to its log density."""
    shapes = tuple(target.unconstrained.shapes.values())
    with graphs.COMPILING:
        known = _made.setdefault(target.structure, {})
        if shapes not in known:
            known[shapes] = _in_terms(target.structure, shapes)
    structure, start = known[shapes], target.flat_start
    [shape] = structure.output_shapes(start, *target.data)
    return structure.program((start.shape,), (tuple(shape.tolist()),), target.data, None)


def _in_terms(structure: Structure, shapes: Shapes) -> Structure:
    """The same model, with one flat value and with the terms as its one output."""
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    position = pt.tensor(dtype="float64", shape=(ends[-1],))
    plain = [graphs.tensor(value).type() for value in structure.values]
    swaps = {v: v.type.filter_variable(p) for v, p in zip(structure.values, plain, strict=True)}
    [logp] = lowered(graphs.substitute([structure.logp], swaps))
    logp = rewrite_graph(logp, include=(), custom_rewrite=MergeOptimizer())

    whole = {value: at for value, at in zip(plain, ends, strict=False) if is_whole(value)}
    loops = Loops(position, whole)
    logp = loops.with_rolled_stacks(logp)
    sources = [*whole, position]  # a rolled stack reads its values from the position
    parts = _addends(logp, graphs.downstream([logp], sources))
    moving = graphs.downstream(parts, sources)
    rolled = [batch for _, batch in loops.rolled([part for part in parts if part in moving])]
    rest = pt.add(np.float64(0), *(part.sum() for part in parts if part not in moving))
    terms = pt.concatenate([part.ravel() for part in (*rolled, rest)])

    slices = {
        value: value.type.filter_variable(position[slice(*span)].reshape(shape).astype(value.dtype))
        for value, shape, span in zip(plain, shapes, pairwise(ends), strict=True)
    }
    [terms] = graphs.substitute([terms], slices)
    # Only trajectories read `logp`, for its gradient. Where it is -inf they are all refused.
    logp = terms.sum()
    if len(whole) == len(plain) or not _has_gradient(logp, position):
        logp = pt.constant(-np.inf, dtype="float64")
    return replace(structure, values=[position], logp=logp, outputs=[terms], terms=())


def _has_gradient(logp: Variable, position: Variable) -> bool:
    try:
        pt.grad(logp, position, disconnected_inputs="ignore")
    except (NotImplementedError, NullTypeGradError):
        return False
    return True


def _addends(total: Variable, moving: Collection[Variable]) -> list[Variable]:
    """Arrays whose elements together add up to those of `total`.

    It undoes the sums over what is `moving`, such as a Potential's over the steps of a chain.
    """
    node, whole = total.owner, [total.astype("float64")]
    if node is None or total not in moving:
        return whole
    if isinstance(node.op, Sum | DimShuffle | MakeVector):
        return [part for own in node.inputs for part in _addends(own, moving)]
    if not all(total.type.broadcastable):
        return whole
    if isinstance(getattr(node.op, "core_op", node.op), Dot):
        return [node.inputs[0].mT.astype("float64") * node.inputs[1]]
    return _of_arithmetic(getattr(node.op, "scalar_op", None), node.inputs, moving) or whole


def _of_arithmetic(
    op: object, inputs: Sequence[Variable], moving: Collection[Variable]
) -> list[Variable] | None:
    """The addends of an operation on single numbers, if it is linear in what is `moving`."""
    if not any(own.dtype.startswith("float") or own.dtype == "int64" for own in inputs):
        return None  # the sum of two booleans is not that of their values

    def scaled(own: Variable, factor: Variable) -> list[Variable]:
        return [part * pt.as_tensor(factor).squeeze() for part in _addends(own, moving)]

    first, *others = inputs
    varying = [own for own in inputs if own in moving]
    match op:
        case scalar.Add() | scalar.Identity():
            return [part for own in inputs for part in _addends(own, moving)]
        case scalar.Neg():
            return scaled(first, -1)
        case scalar.Sub():
            return _addends(first, moving) + scaled(others[0], -1)
        case scalar.Mul() if len(varying) == 1:
            fixed = (own for own in inputs if own not in moving)
            return scaled(varying[0], pt.mul(np.float64(1), *fixed))
        case scalar.TrueDiv() if others[0] not in moving:
            return scaled(first, 1 / others[0].astype("float64"))
        case scalar.Switch() if _is_no_mass(others[1]):  # a check of a distribution's parameters
            return [*_addends(others[0], moving), pt.switch(first, np.float64(0), -np.inf)]
    return None


def _is_no_mass(variable: Variable) -> bool:
    return isinstance(variable, Constant) and bool(np.all(variable.data == -np.inf))
