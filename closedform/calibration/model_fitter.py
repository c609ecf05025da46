"""One replicate: simulate, fit, and rank the truth among a PyMC model's draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from closedform.calibration.experiment import Simulator, Values, simulated
from closedform.calibration.features import features, summarise
from closedform.calibration.ranks import BINS, Quantity, Replicate, distinct, fractional_rank
from closedform.draws.mixing import ess, rank_scores
from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.sampling.cures import MOSTLY, Retry
from closedform.sampling.graphs import COMPILING
from closedform.sampling.nutpie_api import CannotStart
from closedform.sampling.nuts import Run, Sampled, Start
from closedform.sampling.options import SamplerOptions
from closedform.sampling.rounds import Rounds
from closedform.sampling.samplers import from_seeds
from closedform.sampling.simulation import CannotSimulate, Refittable, prior_predictive
from closedform.sampling.target import Target, variable_names

_THINNED = BINS - 1
# Thinned draws two autocorrelation times apart are as good as independent.
_ESS_NEEDED = 2 * _THINNED
_MARGIN, _MAX_GROWTH = 1.4, 4


class ModelFitter:
    """The test quantities are the simulated parameters, and the joint log likelihood, which shows
    errors that no parameter does (Modrák et al., 2023).
    """

    def __init__(
        self, model: Any, simulate: Simulator | None, options: SamplerOptions, width: int
    ) -> None:
        names = variable_names(model)
        self._own_prior, self._simulate = simulate is None, simulate or prior_predictive(model)
        self._options, self._width = options, width
        if simulate:
            truth, data = simulated(simulate, np.random.default_rng(0))
        else:
            truth, data = dict.fromkeys(rv.name for rv in model.free_RVs), None
        if unknown := [name for name in truth if name not in names]:
            raise ValueError(f"simulate gave the parameter {unknown[0]!r}; expected {names}")
        label = distinct([*model.named_vars, "log likelihood"])[-1]
        self._model = Refittable(model, truth, data, options.initvals, label)
        layout = self._model.target.layout
        self._tested = [name for name in layout.shapes if name in truth]
        joint = [label] if label in layout.shapes else []
        self._positions = layout.elements([*self._tested, *joint])
        self._quantities = (
            *(Quantity(layout.labels[position]) for position in layout.elements(self._tested)),
            *(Quantity(name, "joint") for name in joint),
        )

    def __call__(self, rng: np.random.Generator, fit: bool) -> Replicate:
        try:
            with COMPILING:  # a simulator need not be safe in threads, and may use PyTensor
                truth, data = simulated(self._simulate, rng)
        except CannotSimulate as error:
            return Replicate(failure=f"no data: {error}")
        found = features(data, truth, self._width, self._model.indices)
        seen = Replicate(self._quantities, None, summarise(data), found)
        if not fit:
            return seen
        target = self._model.holding(data)
        exact = self._true_values(truth, target)
        draws = self._fit(target, rng)
        if isinstance(draws, str):
            return Replicate(failure=draws)
        thinned = draws[:, np.linspace(0, draws.shape[1] - 1, _THINNED).astype(int)]
        return replace(seen, pit=fractional_rank(exact, thinned, rng), checksum=thinned.sum())

    def _true_values(self, truth: Values, target: Target) -> Floats:
        values = {name: np.asarray(truth[name], dtype=float) for name in self._tested}
        for name, value in values.items():
            if value.shape != (shape := target.layout.shapes[name]) or not np.isfinite(value).all():
                wanted = f"{name!r} finite, with shape {shape}"
                raise ValueError(f"simulate must give {wanted}; got {truth[name]!r}")
        joint = self._model.log_likelihood(values, target)
        if self._own_prior and np.isnan(joint).any():
            raise ValueError(
                "the prior predictive drew parameters outside the model's support, as it "
                "does under a transform such as `ordered`. Pass simulate=..."
            )
        return np.concatenate([np.ravel(part) for part in (*values.values(), *joint)], dtype=float)

    def _fit(self, target: Target, rng: np.random.Generator) -> Floats | str:
        """The test quantities by draw, or why no good draws could be had."""
        options = self._options

        def sample(run: Run, starts: Sequence[Start]) -> Sampled:
            apart = list(dict.fromkeys(starts))  # until a cure moves them, chains share one start
            seeds = [int(rng.integers(2**63)) for _ in apart]
            return from_seeds(target, run, apart, seeds, len(starts) // len(apart))

        def judge(trace: Trace, left: int) -> tuple[Floats | str, Retry | int]:
            """By the ESS and the divergences, which is all that thousands of fits can afford."""
            draws, affordable = trace.values[self._positions], left >= trace.length
            frozen = any(end.frozen for end in rounds.ends)
            if diverged := np.count_nonzero(trace.stats.get("diverging", 0)) / draws[0].size:
                return "divergences", Retry(diverged, affordable and (frozen or diverged > MOSTLY))
            if not np.isfinite(draws).all():
                return "non-finite draws", 0
            if frozen:  # it has no autocorrelation, so its ESS could pass
                return "stuck chains", Retry(lost=True) if affordable else 0
            if (size := _least_ess(draws)) >= _ESS_NEEDED:
                return draws.reshape(len(draws), -1), 0
            if affordable and size / draws[0].size * options.max_draws < _ESS_NEEDED:
                return "low ESS", Retry(lost=True)  # at this rate, max_draws would not do
            growth = min(_MARGIN * _ESS_NEEDED / size, _MAX_GROWTH)
            fits = growth * draws[0].size <= options.max_draws
            return "low ESS", int((growth - 1) * trace.length) if fits else 0

        rounds = Rounds(target, options, sample, restart=True)
        try:
            return rounds.until(judge, options.draws)
        except CannotStart:
            return "could not start"


def _least_ess(draws: Floats) -> float:
    """Of the rank-normalised draws and their squares (Vehtari et al., 2021)."""
    scores = np.array([rank_scores(element) for element in draws])
    return float(ess(np.concatenate([scores, scores**2])).min())
