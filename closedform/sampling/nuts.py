"""One run of NUTS (Hoffman and Gelman, 2014), by nutpie or by PyMC's own sampler."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from closedform.draws.trace import Trace, as_trace
from closedform.exact.inputs import Floats
from closedform.sampling.nutpie_api import CannotStart, Chain
from closedform.sampling.target import Target

_TARGET_ACCEPTS = (0.95, 0.99, 0.998)
_RECENT = 100
_NEARBY = 0.01  # of a chain's sd
# PyMC adapts from the draws alone, where nutpie uses the gradients too.
_PYMC_EXTRA_TUNE = 600


@dataclass(frozen=True, eq=False)
class Run:
    """`tune` draws of warmup and then `length` more, for each chain.

    The mass matrix is diagonal, or else dense (in nutpie, of low rank), which suits correlations.
    `units` rescale the unconstrained space.
    """

    length: int
    tune: int
    target_accept: float
    dense_mass_matrix: bool = False
    units: Floats | None = None
    max_treedepth: int = 10

    def with_smaller_steps(self) -> "Run | None":
        """The cure for divergences, while there is a higher `target_accept` left to try."""
        higher = [accept for accept in _TARGET_ACCEPTS if accept > self.target_accept]
        return replace(self, target_accept=higher[0]) if higher else None


@dataclass(frozen=True, eq=False)
class Start:
    """A chain starts within `jitter` of `centre`, both in the unconstrained space."""

    centre: Floats
    jitter: Floats

    @classmethod
    def of(cls, target: Target) -> "Start":
        return cls(target.flat_start, np.ones_like(target.flat_start))

    @classmethod
    def after(cls, positions: Floats, whole: ArrayLike = False) -> "Start":
        """Go on from where a chain ended, so that a later round cannot lose a mode it found.

        A coordinate that is `whole` may well stand still, and is not frozen for that.
        """
        recent = positions[-_RECENT:]
        sd = np.maximum(recent.std(axis=0), whole)
        jitter = np.maximum(_NEARBY * sd, np.spacing(np.abs(recent[-1])))
        return cls(recent[-1].copy(), jitter)

    @property
    def spread(self) -> Floats:
        """The sd of the chain that this goes on from."""
        return self.jitter / _NEARBY

    @property
    def frozen(self) -> bool:
        """Whether that chain had stopped moving in some coordinate."""
        return bool((self.jitter <= np.spacing(np.abs(self.centre))).any())

    def point(self, seed: int | None) -> Floats:
        rng = np.random.default_rng(seed)
        return self.centre + self.jitter * rng.uniform(-1, 1, self.centre.size)


type Sampled = tuple[Trace, list[Start]]  # the draws, and where each chain ended
type Sampler = Callable[[Target, Run, Sequence[Start], np.random.SeedSequence], Sampled]


def from_seeds(
    target: Target, run: Run, starts: Sequence[Start], seeds: Iterable[int], each: int = 1
) -> Sampled:
    """By nutpie, `each` chains from each start. The caller limits the threads of BLAS."""
    values = np.empty((len(target.layout.labels), len(starts) * each, run.length))
    stats, ends = [], []
    with _launched(target, run, starts, seeds, each) as waits:
        for index, chain in enumerate(chain for wait in waits for chain in wait()):
            values[:, index] = chain.outputs.T
            stats.append(chain.stats)
            ends.append(Start.after(chain.positions))
    stacked = {name: np.array([own[name] for own in stats]) for name in stats[0]}
    return Trace(target.layout, values, stacked), ends


def pilot_chains(
    target: Target, run: Run, starts: Sequence[Start], rng: np.random.Generator
) -> list[Chain | None]:
    """A chain from each start, or None where it could not get going, or mostly diverged.

    What rounding makes of a density can be very high, but is too rough to follow.
    """
    seeds = rng.integers(2**63, size=len(starts)).tolist()
    chains: list[Chain | None] = [None] * len(starts)
    with _launched(target, run, starts, seeds) as waits:
        for index, wait in enumerate(waits):
            with suppress(CannotStart):
                [chain] = wait()
                chains[index] = chain if chain.stats["diverging"].mean() < 0.5 else None
    return chains


@contextmanager
def _launched(
    target: Target, run: Run, starts: Sequence[Start], seeds: Iterable[int], each: int = 1
) -> Iterator[list[Callable[[], list[Chain]]]]:
    """Each start has its own nutpie run, the one way to choose where each chain starts."""
    program = target.program(run.units)
    # nutpie's `mindepth` would double the ESS in one dimension, but it biases the draws: those of
    # a Normal mixture came out 2% too narrow.
    settings: dict[str, Any] = dict(chains=each, tune=run.tune, maxdepth=run.max_treedepth)
    settings["target_accept"] = run.target_accept
    settings["adaptation"] = "low_rank" if run.dense_mass_matrix else "diag"
    scaled = (Start(start.centre / program.units, start.jitter / program.units) for start in starts)
    with ExitStack() as running:
        yield [
            running.enter_context(program.launch(start.point, run.length, seed=seed, **settings))
            for start, seed in zip(scaled, seeds, strict=True)
        ]


def one_blas_thread() -> AbstractContextManager[Any]:
    """Chains fill the cores already, and sums split among threads would round differently."""
    return _thread_pools().limit(limits=1, user_api="blas")


_thread_pools = cache(ThreadpoolController)  # looking for the libraries takes milliseconds


def by_pymc(
    target: Target, run: Run, starts: Sequence[Start], seed: np.random.SeedSequence
) -> Sampled:
    """The second opinion: PyMC's own steps, on the model just as the user wrote it."""
    rng = np.random.default_rng(seed)
    names = [value.name for value in target.model.value_vars]
    # PyMC refuses the options of a step that it does not use.
    nuts = {} if target.whole.all() else {"target_accept": run.target_accept}
    try:
        tree = pm.sample(
            run.length,
            tune=run.tune + _PYMC_EXTRA_TUNE,
            chains=len(starts),
            cores=1,
            model=target.model,
            nuts_sampler="pymc",
            init="adapt_full" if run.dense_mass_matrix else "adapt_diag",
            initvals=[target.point(start.point(int(rng.integers(2**32)))) for start in starts],
            random_seed=rng,
            idata_kwargs={"include_transformed": True},
            compute_convergence_checks=False,
            quiet=True,
            **nuts,
        )
    except pm.exceptions.SamplingError as error:
        raise CannotStart(error) from error
    whole = as_trace(tree)
    if (whole.chains, whole.length) != (len(starts), run.length):
        raise KeyboardInterrupt  # pm.sample catches it and returns what it has
    positions = whole.values[whole.layout.elements(names)]
    trace = whole.restricted_to(target.layout)
    chains = positions.transpose(1, 2, 0)
    return trace, [Start.after(chain, target.whole_coordinates) for chain in chains]
