"""Check closed-form Bayesian results against NUTS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from closedform.calibration.calibrate import calibrate as calibrate
    from closedform.calibration.experiment import Experiment as Experiment
    from closedform.calibration.result import Calibration as Calibration
    from closedform.claims.marginals import Moments as Moments
    from closedform.claims.statements import Conditional as Conditional
    from closedform.claims.statements import Evidence as Evidence
    from closedform.claims.statements import Predictive as Predictive
    from closedform.draws.diagnosis import Diagnosis as Diagnosis
    from closedform.exact.quadrature import quadrature as quadrature
    from closedform.likelihoods.likelihood import Likelihood as Likelihood
    from closedform.likelihoods.results import Swap as Swap
    from closedform.likelihoods.swap import swap_likelihood as swap_likelihood
    from closedform.reporting.outcome import Outcome as Outcome
    from closedform.sampling.diagnose import diagnose as diagnose
    from closedform.series.results import Fit as Fit
    from closedform.series.results import SeriesFit as SeriesFit
    from closedform.storage.netcdf import load as load
    from closedform.storage.netcdf import save as save
    from closedform.storage.reports import report as report
    from closedform.verification.compare import compare as compare
    from closedform.verification.pair import Pair as Pair
    from closedform.verification.result import PairResult as PairResult
    from closedform.verification.result import Result as Result
    from closedform.verification.verify import assert_agrees as assert_agrees
    from closedform.verification.verify import verify as verify

# Imported on first use, so that the closed forms and `--help` never wait for PyMC.
_HOMES = {
    "assert_agrees": "verification.verify",
    "verify": "verification.verify",
    "compare": "verification.compare",
    "diagnose": "sampling.diagnose",
    "calibrate": "calibration.calibrate",
    "quadrature": "exact.quadrature",
    "swap_likelihood": "likelihoods.swap",
    "report": "storage.reports",
    "save": "storage.netcdf",
    "load": "storage.netcdf",
    "Experiment": "calibration.experiment",
    "Likelihood": "likelihoods.likelihood",
    "Moments": "claims.marginals",
    "Conditional": "claims.statements",
    "Evidence": "claims.statements",
    "Predictive": "claims.statements",
    "Pair": "verification.pair",
    "Outcome": "reporting.outcome",
    "Result": "verification.result",
    "PairResult": "verification.result",
    "Diagnosis": "draws.diagnosis",
    "Calibration": "calibration.result",
    "Swap": "likelihoods.results",
    "Fit": "series.results",
    "SeriesFit": "series.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'closedform' has no attribute {name!r}")
    return getattr(import_module(f"closedform.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
