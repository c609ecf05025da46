"""The parts of a fit that run NUTS. Importing this module imports PyMC."""

from dataclasses import replace

from closedform.catalogue import find_pairs
from closedform.checks.verify import verify
from closedform.result import Result
from closedform.series.results import SeriesFit

MAX_SAMPLED_ROWS = 100_000
MAX_SAMPLED_BAND = 50_000_000


def with_sampling(series: tuple[SeriesFit, ...], seed: int) -> tuple[SeriesFit, ...]:
    for one in series:
        _check_size(one)
    return tuple(_sampled(one, seed) for one in series)


def _check_size(one: SeriesFit) -> None:
    option = "--verify" if one.options.verify else "--likelihood"
    most = min(MAX_SAMPLED_ROWS, MAX_SAMPLED_BAND // (one.options.overlap or 1))
    if one.n > most:
        raise ValueError(f"{one.name!r} has {one.n:,} rows; the limit with {option} is {most:,}")


def _sampled(one: SeriesFit, seed: int) -> SeriesFit:
    verification = _verification(one, seed) if one.options.verify else None
    return replace(one, seed=seed, verification=verification)


def _verification(one: SeriesFit, seed: int) -> Result:
    """Run the catalogue's pair for the formula that was used, with this series as its only case."""
    [twin] = find_pairs([one.estimate.twin])
    return verify(replace(twin, cases={one.name: one.estimate.case}), seed=seed).results[0]
