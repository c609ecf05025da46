"""How to make one of PyMC's distributions again, in another size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.mixture import _BaseMixtureRV
from pymc.distributions.multivariate import MvStudentTRV
from pymc.distributions.simulator import SimulatorRV
from pymc.distributions.timeseries import GARCH11RV, AutoRegressiveRV
from pymc.distributions.truncated import TruncatedRV
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable

from closedform.sampling import graphs
from closedform.sampling.graphs import Variable


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to `make` a distribution again, in another size and from other `parameters`.

    Those have `axes` leading axes of independent rows, and may be distributions themselves.
    """

    parameters: list[Variable]
    axes: int
    make: Callable[..., Variable]


def recipe_of(rv: Variable) -> Recipe | None:
    """None also where a user's code draws, which need not treat leading axes as rows."""
    node = rv.owner
    op = node and node.op
    code = getattr(op, "rng_fn", None) or getattr(op, "rv_op", None)
    known = getattr(code, "__module__", "").startswith(("pymc.", "pytensor."))
    if not known or isinstance(op, CustomDistRV | CustomSymbolicDistRV | SimulatorRV):
        return None
    if isinstance(op, TruncatedRV):
        base = op.base_rv_op.make_node(*node.inputs[:-2]).default_output()
        given, cores = [base, *node.inputs[-2:]], [0, 0, 0]
        make = partial(op.rv_op, max_n_steps=op.max_n_steps)
    elif isinstance(op, RandomVariable):
        given, cores, make = op.dist_params(node), op.ndims_params, partial(_plain, op)
    elif isinstance(op, AutoRegressiveRV):
        given, cores = node.inputs[:3], [1, 0, 1]
        options = dict(ar_order=op.ar_order, constant_term=op.constant_term)
        make = partial(op.rv_op, steps=node.inputs[3], **options)
    elif isinstance(op, GARCH11RV):
        given, cores, make = node.inputs[:5], [0] * 5, partial(op.rv_op, steps=node.inputs[5])
    elif isinstance(op, CensoredRV | _BaseMixtureRV | MvStudentTRV) or _has_size(node):
        given, cores, make = op.dist_params(node), op.ndims_params, op.rebuild_rv
    else:
        return None
    nested = isinstance(op, SymbolicRandomVariable) and filter(graphs.is_random, given)
    axes = rv.ndim - op.ndim_supp
    if nested and not all(map(recipe_of, nested)):
        return None
    pairs = zip(given, cores, strict=True)
    return Recipe([pt.atleast_Nd(own, n=axes + core) for own, core in pairs], axes, make)


def _plain(op: RandomVariable, *parameters: Variable, size: Any) -> Variable:
    return op.make_node(pt.random.shared_rng(seed=0), size, *parameters).default_output()


def _has_size(node: Any) -> bool:
    """Whether it is a univariate symbolic distribution, made of a size and parameters alone."""
    op = node.op
    signed = isinstance(op, SymbolicRandomVariable) and op.extended_signature
    return bool(signed) and not op.ndim_supp and op.size_param(node) is not None


def unshuffled(variable: Variable) -> Variable:
    while variable.owner and isinstance(variable.owner.op, DimShuffle):
        variable = variable.owner.inputs[0]
    return variable


def independent_axes(variable: Variable) -> int:
    rv = unshuffled(variable)
    axes = recipe.axes if (recipe := recipe_of(rv)) else 0
    if rv is variable:
        return axes
    return variable.ndim if recipe and 0 < axes == rv.ndim == variable.ndim else 0
