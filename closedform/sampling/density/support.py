"""The whole numbers that each discrete free variable can take."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph.traversal import ancestors

from closedform.sampling import graphs
from closedform.sampling.graphs import Variable

type Ends = tuple[Any, Any]

_UNBOUNDED: Ends = (-np.inf, np.inf)
# By the name of a distribution's Op, from its parameters.
_ENDS: dict[str, Callable[..., Ends]] = {
    "bernoulli": lambda p: (0, 1),
    "binomial": lambda n, p: (0, n),
    "beta_binomial": lambda n, a, b: (0, n),
    "categorical": lambda p: (0, (p.type.shape[-1] or p.shape[-1]) - 1),
    "discrete_uniform": lambda lower, upper: (lower, upper),
    "hypergeometric": lambda good, bad, n: (0, n),
    "multinomial": lambda n, p: (0, pt.shape_padright(n)),
    "dirichlet_multinomial": lambda n, a: (0, pt.shape_padright(n)),
    "geometric": lambda p: (1, np.inf),
    **dict.fromkeys(("poisson", "negative_binomial", "discrete_weibull"), lambda *_: (0, np.inf)),
}


def is_whole(variable: Variable) -> bool:
    return not variable.dtype.startswith("float")


def support_of(rv: Variable, observed: Mapping[Variable, Variable]) -> list[Variable]:
    """Graphs of the data that bound a discrete variable, whatever the others are.

    The bounds are infinite where they are not known, and may hold values that have no chance.
    """
    op = rv.owner.op
    if isinstance(op, TruncatedRV):
        _, *parameters, lower, upper = (x for x in rv.owner.inputs if hasattr(x, "dtype"))
        both = _ENDS.get(op.base_rv_op.name, lambda *_: _UNBOUNDED)(*parameters), (lower, upper)
        lows, highs = ([_widest(own[side], side, observed) for own in both] for side in (0, 1))
        return [pt.maximum(*lows), pt.minimum(*highs)]
    known = getattr(op, "name", None) in _ENDS
    ends = _ENDS[op.name](*op.dist_params(rv.owner)) if known else _UNBOUNDED
    return [_widest(end, side, observed) for side, end in enumerate(ends)]


def _widest(end: Any, side: int, observed: Mapping[Variable, Variable]) -> Variable:
    """A bound that is another discrete variable goes as far as that one does."""
    [end] = graphs.substitute([pt.as_tensor(end)], observed)
    if end.owner:  # a rewrite takes milliseconds, and a loop has hundreds of constant ends
        [end] = graphs.without_random_shapes([end])
    if not any(map(graphs.is_random, ancestors([end]))):
        return end.astype("float64")
    while not graphs.is_random(end) and graphs.only_broadcasts(end):
        end = end.owner.inputs[0]
    if graphs.is_random(end) and is_whole(end):
        own = support_of(end, observed)[side]
        return own.max() if side else own.min()
    return pt.constant(_UNBOUNDED[side])
