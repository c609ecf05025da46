"""PyMC's distributions, as `pm.Gamma.dist(16, 5.5)`. Imported only for a claim that is one."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import SymbolicRandomVariable, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.utils import ParameterValueError
from pymc.pytensorf import expand_inner_graph, rvs_in_graph
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import Constant, node_rewriter, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import ancestors, graph_inputs, walk
from pytensor.tensor.random import basic
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from scipy import stats

from closedform.claims.foreign.common import (
    ArrayShape,
    Batch,
    OnPoints,
    Translation,
    dirichlet,
    with_covariance,
)
from closedform.claims.marginals import InvalidParameters
from closedform.claims.methods import Rvs
from closedform.claims.precision import was_single
from closedform.exact.inputs import Floats

# A claim's functions run a few times, and Numba would take longer than all their calls.
_INTERPRETED = Mode(linker="py", optimizer="fast_compile").including("stabilize")
# Flags belong to the whole process, and a function keeps its arguments between its steps.
_BUSY = threading.RLock()
_IN_SCIPY: dict[type, Callable[..., Any]] = {
    basic.NormalRV: stats.norm,
    basic.GammaRV: lambda shape, scale: stats.gamma(shape, scale=scale),
    basic.InvGammaRV: lambda shape, scale: stats.invgamma(shape, scale=scale),
    type(pm.Beta.rv_op): stats.beta,
    basic.DirichletRV: dirichlet,
    basic.MvNormalRV: with_covariance,
}
_IMPROPER = ("FlatRV", "HalfFlatRV", "ICARRV")
_NUMBERS = "Give its parameters as numbers or arrays"


def is_distribution(variable: Any) -> bool:
    op = variable.owner and variable.owner.op
    return isinstance(op, RandomVariable | SymbolicRandomVariable)


def from_pymc(dist: Any) -> Translation:
    _require_free_standing(dist)
    numbers = [v for v in map(_value, graph_inputs([dist])) if isinstance(v, np.ndarray)]
    if any(np.isnan(array).any() for array in numbers):
        raise InvalidParameters
    graph = list(walk([dist], expand_inner_graph, False))
    # PyTensor keeps 5.5 as a float32, which is exact until something is computed from it.
    rounded = any(own.owner and getattr(own, "dtype", "") == "float32" for own in graph)
    single = rounded or any(map(was_single, numbers))
    ops = [own.owner.op for own in graph if own.owner]
    normalised = not any(
        isinstance(op, CustomDistRV | CustomSymbolicDistRV) or type(op).__name__ in _IMPROPER
        for op in ops
    )
    with _interpreting():
        return Translation(_in_scipy(dist) or _batch(dist), single, normalised)


def _require_free_standing(dist: Any) -> None:
    if dist.name:
        raise ValueError(
            f"{dist.name!r} is a variable of a model, which stands for its prior. Claim a "
            "distribution made with .dist(), such as pm.Gamma.dist(16, 5.5)"
        )
    for own in ancestors([dist]):
        if own.name and is_distribution(own):
            raise ValueError(f"it depends on the model's random variable {own.name!r}. {_NUMBERS}")
        if not own.owner and not isinstance(own, Constant | SharedVariable):
            raise ValueError(f"it depends on the symbolic input {own}. {_NUMBERS}")


def _require_fixed(outputs: Sequence[Any]) -> None:
    if rvs_in_graph(outputs):
        raise ValueError(f"a parameter of it is itself random. {_NUMBERS}")


def _value(leaf: Any) -> Any:
    return leaf.data if isinstance(leaf, Constant) else leaf.get_value()


@contextmanager
def _interpreting() -> Iterator[None]:
    """Whatever the mode, PyTensor links an inner graph in C unless it has no compiler."""
    with _BUSY, pytensor.config.change_flags(cxx=""):
        yield


def _interpreted(inputs: Sequence[Any], outputs: Any, **options: Any) -> Callable[..., Any]:
    function = cache(
        lambda: pytensor.function(
            inputs, outputs, mode=_INTERPRETED, on_unused_input="ignore", **options
        )
    )

    def call(*values: Any) -> Any:
        with _interpreting(), np.errstate(all="ignore"):
            return function()(*values)

    return call


def _shape(dist: Any) -> ArrayShape:
    if None not in dist.type.shape:
        return dist.type.shape
    shape = rewrite_graph(dist.shape, ("ShapeOpt", "canonicalize"), clone=True)
    return tuple(map(int, _interpreted([], shape)()))


def _in_scipy(dist: Any) -> Any:
    op = dist.owner.op
    if type(op) not in _IN_SCIPY or (op.ndim_supp and dist.ndim > op.ndim_supp):
        return None
    _require_fixed(parameters := list(op.dist_params(dist.owner)))
    values = [np.asarray(value, dtype=float) for value in _interpreted([], parameters)()]
    if not op.ndim_supp:
        values = [np.broadcast_to(value, _shape(dist)) for value in values]
    return _IN_SCIPY[type(op)](*values)


def _batch(dist: Any) -> Batch:
    whole, discrete = _shape(dist), dist.dtype.startswith(("int", "uint", "bool"))
    split = len(whole) - dist.owner.op.ndim_supp
    shape, event = whole[:split], whole[split:]
    log_prob = _on_points(pm.logp, dist, whole)
    if log_prob is None:
        raise ValueError("PyMC has no logp for this distribution")
    try:
        # The logp of a vector or a matrix may check its value along with its parameters.
        log_prob(_interpreted([], support_point(dist))()[None] if event else np.ones((1, *whole)))
    except ParameterValueError as error:
        raise InvalidParameters(
            f"its parameters are invalid: PyMC requires {_why(error)}"
        ) from None
    optional = {}
    if not (event or discrete or type(dist.owner.op).__name__ in _IMPROPER):
        optional["cdf"] = _on_points(lambda *pair: pt.exp(pm.logcdf(*pair)), dist, whole)
        optional["ppf"] = _on_points(pm.icdf, dist, whole)
    known = {name: method for name, method in optional.items() if method}
    return Batch(shape, event, discrete, log_prob, _sampler(dist), known)


def _why(error: Exception) -> str:
    return str(error).partition("\n")[0]


@node_rewriter([OpFromGraph])
def _inline(graph: Any, node: Any) -> Any:
    return inline_ofg_node(node)


def _inlined(graph: Any) -> Any:
    """Vectorised whole, an inner graph such as a mixture's logsumexp runs point by point."""
    with _interpreting():
        return rewrite_graph(graph, (), custom_rewrite=in2out(_inline), clone=True)


def _on_points(derive: Callable[..., Any], dist: Any, whole: ArrayShape) -> OnPoints | None:
    """None if PyMC has no such formula for it."""
    dtype = "float64" if dist.dtype.startswith("float") else "int64"
    one, many = pt.tensor(dtype=dtype, shape=whole), pt.tensor(dtype=dtype, shape=(None, *whole))
    try:
        graph = derive(dist, one)
    except NotImplementedError:
        return None
    _require_fixed([graph])
    function = cache(lambda: _interpreted([many], vectorize_graph(_inlined(graph), {one: many})))

    def call(values: Floats) -> Floats:
        found = np.asarray(function()(values.astype(dtype)), dtype=float)
        # A flat density does not depend on its value, so it has no axis of points.
        return np.broadcast_to(found, (len(values), *found.shape[found.ndim - graph.ndim :]))

    return call


def _sampler(dist: Any) -> Rvs | None:
    @cache
    def function() -> tuple[Callable[..., Any], int]:
        count = pt.lscalar()
        drawn = change_dist_size(dist, count, expand=True)
        # Its generators become inputs, so that the user's own are neither read nor advanced.
        own = [leaf for leaf in graph_inputs([drawn]) if isinstance(leaf.type, RandomType)]
        ours = {leaf: leaf.type() for leaf in own}
        return _interpreted([count, *ours.values()], drawn, givens=ours), len(own)

    def sample(count: int, rng: np.random.Generator) -> Floats:
        draw, generators = function()
        seeds = rng.integers(2**63, size=generators)
        return np.asarray(draw(count, *map(np.random.default_rng, seeds)), dtype=float)

    return sample if _can_sample(dist) else None


def _can_sample(dist: Any) -> bool:
    for own in walk([dist], expand_inner_graph, False):
        op = own.owner and own.owner.op
        if type(op).__name__ in _IMPROPER:
            return False
        if isinstance(op, CustomDistRV) and "default_not_implemented" in repr(op._random_fn):
            return False
    return True
