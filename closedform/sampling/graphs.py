"""PyTensor graphs: rewrites that make them quick, and a fingerprint for sharing their code."""

import hashlib
import math
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode
from pytensor.graph import Constant, Op, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import out2in
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.scalar import Cast
from pytensor.tensor.basic import AllocEmpty
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.xtensor.type import XTensorType

from closedform.exact.inputs import Floats

type Variable = Any

COMPILING = threading.RLock()
"""Held by whatever may compile, since PyTensor's flags belong to the whole process."""

_MOST_OPERANDS = 30  # of one interpreted sum or product
# Their Ops keep nothing that equality overlooks, and their functions keep no state.
_KNOWN = {"pytensor", "pymc", "numpy", "scipy", "builtins"}


@node_rewriter([pt.add, pt.mul])
def _in_halves(graph: Any, node: Any) -> list[Variable] | None:
    if len(node.inputs) <= _MOST_OPERANDS:
        return None
    half = len(node.inputs) // 2
    whole = node.op(node.op(*node.inputs[:half]), node.op(*node.inputs[half:]))
    return [whole.astype(node.outputs[0].dtype)]


# Functions that run a few times are interpreted: Numba would take longer than all their calls.
_INTERPRETED = (
    Mode(linker="py", optimizer="fast_compile")
    .including("stabilize")
    .register((out2in(_in_halves), 48))
)
AS_WRITTEN = Mode(linker="py", optimizer=None)
NUMBA = "NUMBA"


def data_of(outputs: Sequence[Variable]) -> list[Variable]:
    """The `pm.Data` behind a graph, in an order that equal graphs share."""
    return [leaf for leaf in graph_inputs(outputs) if is_data(leaf)]


def is_data(variable: Variable) -> bool:
    arrays = pt.TensorType | XTensorType
    return isinstance(variable, SharedVariable) and isinstance(variable.type, arrays)


def tensor(variable: Variable) -> Variable:
    """Without its dims, if it has any."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def forward(rv: Variable, transform: Any, value: Variable) -> Variable:
    """A `value` of `rv`, in the unconstrained space."""
    return transform.forward(value, *rv.owner.inputs) if transform else value


def is_random(variable: Variable) -> bool:
    return bool(variable.owner) and isinstance(variable.owner.op, RNGConsumerOp)


def only_broadcasts(variable: Variable) -> bool:
    """Whether it holds the values of its first input, and no others."""
    op = variable.owner and variable.owner.op
    return isinstance(op, DimShuffle) or isinstance(getattr(op, "scalar_op", None), Cast)


def without_random_shapes(outputs: Sequence[Variable]) -> list[Variable]:
    """A copy that draws no random variable only to learn its shape."""
    with COMPILING:
        return rewrite_graph(list(outputs), include=("ShapeOpt", "canonicalize"), clone=True)


def interpreted(
    inputs: Sequence[Variable], outputs: Sequence[Variable], mode: Any = _INTERPRETED
) -> Callable[..., list[NDArray[Any]]]:
    """A function of `inputs`, any of which may be a `pm.Data`. Bad parameters give -inf."""
    plain = {variable: variable.type() for variable in inputs}
    graph = substitute(outputs, plain)
    # A scan would else build its inner graph in C, and fast math would lose infinities.
    with COMPILING, pytensor.config.change_flags(cxx="", numba__fastmath=False):
        function = pm.compile(
            list(plain.values()), graph, mode=mode, on_unused_input="ignore", random_seed=0
        )
    busy = threading.Lock()  # a PyTensor function keeps its arguments between its steps

    def call(*values: Any) -> list[NDArray[Any]]:
        with busy, np.errstate(all="ignore"):
            return function(*values)

    return call


def substitute(outputs: Sequence[Variable], swaps: Mapping[Variable, Variable]) -> list[Variable]:
    """A copy of a graph with `swaps` made all at once, even where one feeds another."""
    copies = dict(swaps)
    for node in toposort(outputs, blockers=list(swaps)):
        inputs = [copies.get(variable, variable) for variable in node.inputs]
        for old, new in zip(node.outputs, node.clone_with_new_inputs(inputs).outputs, strict=True):
            copies.setdefault(old, new)
    return [copies.get(output, output) for output in outputs]


def downstream(outputs: Sequence[Variable], sources: Iterable[Variable]) -> set[Variable]:
    """The `sources`, and all in a graph that depends on them."""
    found = set(sources)
    for node in toposort(outputs):
        if found.intersection(node.inputs):
            found.update(node.outputs)
    return found


def data_only_parts(outputs: Sequence[Variable]) -> list[Variable]:
    """The largest subgraphs that depend on data and on nothing else that varies.

    They are computed once for a data set instead of once for every gradient.
    """
    leaves = list(graph_inputs(outputs))
    from_data = {leaf for leaf in leaves if is_data(leaf)}
    varying = {leaf for leaf in leaves if not (isinstance(leaf, Constant) or leaf in from_data)}
    candidates = []
    for node in toposort(outputs):
        # An empty buffer, as a scan fills, has no value to compute.
        if varying.intersection(node.inputs) or isinstance(node.op, AllocEmpty):
            varying.update(node.outputs)
            candidates.extend(node.inputs)
        elif from_data.intersection(node.inputs):
            from_data.update(node.outputs)
    return list(dict.fromkeys(_tensors([*candidates, *outputs], from_data)))


def _tensors(candidates: Iterable[Variable], from_data: set[Variable]) -> Iterable[Variable]:
    for variable in candidates:
        if variable in from_data:
            if isinstance(variable.type, pt.TensorType) or is_data(variable):
                yield variable
            else:
                yield from _tensors(variable.owner.inputs, from_data)


def pack(arrays: Sequence[NDArray[Any]]) -> Floats:
    """Many arrays as one vector, since each `pm.Data` adds to nutpie's compile time.

    The vector starts with, for each array, its value if it is a scalar, and else its offset and
    shape; the contents follow.
    """
    header: list[float] = []
    offset = sum(1 + array.ndim for array in arrays)
    for array in arrays:
        header.extend([offset, *array.shape] if array.ndim else [float(array)])
        offset += array.size if array.ndim else 0
    return np.concatenate([header, *(a.ravel() for a in arrays if a.ndim)], dtype=np.float64)


def unpack(vector: Variable, like: Sequence[Variable]) -> list[Variable]:
    """The symbolic inverse of `pack`."""
    parts, cursor = [], 0
    for variable in like:
        part = vector[cursor]
        if variable.ndim:
            shape = [
                vector[cursor + 1 + axis].astype("int64") if length is None else length
                for axis, length in enumerate(variable.type.shape)
            ]
            start = part.astype("int64")
            part = vector[start : start + math.prod(shape)].reshape(shape)
        parts.append(variable.type.filter_variable(part.astype(variable.dtype)))
        cursor += 1 + variable.ndim
    return parts


def of_vectors(build: Callable[..., Variable], count: int) -> Callable[..., Floats]:
    """Compile what `build` makes of `count` vectors. Its arguments must be arrays of float64."""
    vectors = [pt.dvector() for _ in range(count)]
    return pm.compile(vectors, build(*vectors), trust_input=True)


def fingerprint(outputs: Sequence[Variable]) -> bytes | None:
    """A digest of the constants as they are now, or None if anything else could differ unseen.

    A constant can share memory with a user's array, which may be refilled after compilation.
    """
    digest = hashlib.sha256()
    for part in _parts(outputs):
        if isinstance(part, Constant):
            dense = isinstance(part.data, np.ndarray)
            digest.update(part.data.tobytes() if dense else pickle.dumps(part.data))
        elif _hides_state(part):
            return None
    return digest.digest()


def _hides_state(part: Any) -> bool:
    if isinstance(part, Op):
        held = [value for value in vars(part).values() if callable(value)]
        return not all(map(_is_known, [type(part), *held]))
    return isinstance(part, SharedVariable) and not is_data(part)


def _is_known(code: Any) -> bool:
    module = getattr(code, "__module__", None) or type(code).__module__
    return module.partition(".")[0] in _KNOWN


def _parts(outputs: Sequence[Variable]) -> Iterator[Any]:
    """Every leaf and Op, with those inside a scan or any other Op."""
    yield from graph_inputs(outputs)
    for node in toposort(outputs):
        yield from _within(node.op)


def _within(op: Op) -> Iterator[Any]:
    yield op
    for inner in getattr(op, "inner_graphs", {}).values():
        yield from _parts(inner.outputs)
    for held in vars(op).values():
        if isinstance(held, Op):
            yield from _within(held)
