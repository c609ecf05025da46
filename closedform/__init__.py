"""Check closed-form Bayesian results against NUTS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from closedform.checks.calibration.calibrate import calibrate as calibrate
    from closedform.checks.verify import assert_agrees as assert_agrees
    from closedform.checks.verify import compare as compare
    from closedform.checks.verify import diagnose as diagnose
    from closedform.checks.verify import verify as verify
    from closedform.exact.numerical import quadrature as quadrature
    from closedform.experiment import Experiment as Experiment
    from closedform.likelihoods.likelihood import Likelihood as Likelihood
    from closedform.likelihoods.swap import swap_likelihood as swap_likelihood
    from closedform.moments import Moments as Moments
    from closedform.pair import Pair as Pair
    from closedform.reporting.report import report as report
    from closedform.storage import load as load
    from closedform.storage import save as save

# Imported on first use, so that the closed forms and `--help` never wait for PyMC.
_HOMES = {
    "Experiment": "experiment",
    "calibrate": "checks.calibration.calibrate",
    "load": "storage",
    "quadrature": "exact.numerical",
    "report": "reporting.report",
    "save": "storage",
    "Likelihood": "likelihoods.likelihood",
    "Moments": "moments",
    "Pair": "pair",
    "assert_agrees": "checks.verify",
    "compare": "checks.verify",
    "diagnose": "checks.verify",
    "swap_likelihood": "likelihoods.swap",
    "verify": "checks.verify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'closedform' has no attribute {name!r}")
    return getattr(import_module(f"closedform.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
