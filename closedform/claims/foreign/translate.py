"""Which library a claim is from. None is imported unless the claim is its own."""

from types import SimpleNamespace
from typing import Any

from scipy import stats

from closedform.claims.foreign.circular import Circular
from closedform.claims.foreign.common import Translation
from closedform.claims.foreign.constrained import from_numpyro, from_torch
from closedform.claims.foreign.tfp import from_tfp
from closedform.claims.precision import any_single

_BY_PACKAGE = {"numpyro": from_numpyro, "torch": from_torch, "tensorflow_probability": from_tfp}
_SCIPY_METHODS = ("rvs", "cdf", "ppf", "mean", "std")


def translate(dist: Any) -> Translation | None:
    """None for SciPy's, for an object with its methods, and for what is no distribution."""
    if (
        isinstance(getattr(dist, "dist", None), type(stats.vonmises))
        and dist.dist.name == "vonmises"
    ):
        return Translation(Circular(dist), any_single([*dist.args, *dist.kwds.values()]), True)
    bases = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(dist).__mro__}
    for package, translated in _BY_PACKAGE.items():
        if (package, "Distribution") in bases:
            return translated(dist)
    if ("pytensor", "TensorVariable") in bases:
        from closedform.claims.foreign import pymc

        return pymc.from_pymc(dist) if pymc.is_distribution(dist) else None
    if hasattr(dist, "log_prob") and not (hasattr(dist, "logpdf") or hasattr(dist, "logpmf")):
        methods = {name: getattr(dist, name) for name in _SCIPY_METHODS if hasattr(dist, name)}
        single = any_single(getattr(dist, "__dict__", {}).values())
        return Translation(SimpleNamespace(logpdf=dist.log_prob, **methods), single, False)
    return None
