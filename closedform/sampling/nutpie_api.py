"""Every call of nutpie. It relies on these parts, which nutpie does not document:

- a compiled model is a dataclass, whose `initial_point_func` maps a seed to a starting point;
- its `shared_var_keys` are the shared variables that it reads;
- its `compiled_logp_func` is a C function, which takes the address of its `user_data`;
- so is its `compiled_expand_func`, which writes `n_expanded` values: the position and the outputs;
- `blocking=False` returns a sampler with `wait` and `cancel`;
- the raw trace has `get_arrow_trace`: a table of draws and one of statistics for each chain,
  warmup first, with the column names below;
- a panic in Rust is raised as a `PanicException`.

Hence the upper bound on nutpie in `pyproject.toml`. Check each of them before raising it.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import nutpie
import pyarrow

from closedform.exact.inputs import Floats

POSITION, OUTPUTS, DATA = "position", "outputs", "data"
_STATS = dict(
    logp="logp", diverging="diverging", energy="energy", reached_max_treedepth="maxdepth_reached"
)


class CannotStart(ValueError):
    """A sampler found no point at which the log density and its gradient are finite."""

    def __init__(self, cause: BaseException) -> None:
        super().__init__(
            "The model could not be sampled. Its log density and gradient must be finite near "
            "the starting point: check the data against the likelihood's support, or pass "
            f"initvals. The sampler said: {str(cause).strip().splitlines()[0]}"
        )


@dataclass(frozen=True, eq=False)
class Chain:
    """The draws after warmup: unconstrained `positions`, recorded `outputs`, and log densities."""

    positions: Floats
    outputs: Floats
    logp: Floats
    stats: dict[str, np.ndarray]


def compile_model(flat: Any) -> Any:
    """A PyMC model of one flat `POSITION`, which reads flat `DATA` and records flat `OUTPUTS`."""
    return nutpie.compile_pymc_model(flat, var_names=[OUTPUTS])


class Program:
    """A `compiled` model with its `packed` data, which measures its position in `units`."""

    def __init__(self, compiled: Any, packed: Floats, units: Floats | None) -> None:
        # A model may have no data, or rewrites may have removed every use of them.
        has_data = any(variable.name == DATA for variable in compiled.shared_var_keys)
        self._compiled = compiled.with_data(**{DATA: packed}) if has_data else compiled
        self.units = 1.0 if units is None else units

    @property
    def addresses(self) -> tuple[int, int, int]:
        """Of two C functions, which return 0 unless they fail, and of their `data`.

        They are `logp(size, position, gradient, value, data)` and
        `expand(size, expanded_size, position, expanded, data)`.
        """
        own = self._compiled
        functions = own.compiled_logp_func.address, own.compiled_expand_func.address
        return *functions, own.user_data.ctypes.data

    @property
    def expanded_size(self) -> int:
        """Of the position and the outputs together."""
        return int(self._compiled.n_expanded)

    def logp(self, positions: Floats) -> Floats:
        """At `positions[point, coordinate]`, with -inf where NUTS could not start."""
        compiled, size = self._compiled, positions.shape[1]
        function, data = compiled.compiled_logp_func.ctypes, compiled.user_data.ctypes.data
        position, gradient = (ctypes.c_double * size)(), (ctypes.c_double * size)()
        values, value = np.full(len(positions), -np.inf), ctypes.c_double()
        for index, scaled in enumerate(positions / self.units):
            np.frombuffer(position)[:] = scaled
            if function(size, position, gradient, ctypes.byref(value), data) == 0:
                values[index] = value.value
        return values

    @contextmanager
    def launch(
        self, start: Callable[[int], Floats], draws: int, **settings: Any
    ) -> Iterator[Callable[[], list[Chain]]]:
        """Sample in the background, from `start(seed)` in `units`. Yields a function that waits."""
        # A blocking call would swallow Ctrl-C and return the draws so far as if they were all.
        fixed = dict(cores=1, progress_bar=False, return_raw_trace=True, blocking=False)
        compiled = replace(self._compiled, initial_point_func=start)
        sampler = nutpie.sample(compiled, draws=draws, **fixed, **settings)
        try:
            yield lambda: [self._chain(tables, draws) for tables in _finished(sampler)]
        except BaseException:
            with suppress(BaseException):  # one that failed raises its error again
                sampler.cancel()
            raise

    def _chain(self, tables: tuple[Any, Any], length: int) -> Chain:
        draws, stats = (pyarrow.record_batch(table)[-length:] for table in tables)
        positions, outputs = (
            draws[name].flatten().to_numpy().reshape(length, -1) for name in (POSITION, OUTPUTS)
        )
        # Copied, or a statistic would keep the whole table alive.
        kept = {k: stats[own].to_numpy(zero_copy_only=False).copy() for k, own in _STATS.items()}
        return Chain(positions * self.units, outputs, kept.pop("logp"), kept)


def _finished(sampler: Any) -> Iterator[tuple[Any, Any]]:
    try:
        return zip(*sampler.wait().get_arrow_trace(), strict=True)
    except BaseException as error:
        # A panic is not an Exception, and its class cannot be imported.
        if not isinstance(error, RuntimeError) and type(error).__name__ != "PanicException":
            raise
        raise CannotStart(error) from error
