"""The compiled model as compiled steps see it: C functions, so that the steps compile only once."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from closedform.exact.inputs import Floats
from closedform.sampling.nutpie_api import Program

compiled = njit(cache=True, nogil=True, error_model="numpy")


class Surface(NamedTuple):
    """Addresses within a `Program`, which must outlive this, and the room for one chain's outputs.

    A term with no mass counts as `floor`. A finite one lets a chain find its way into the support.
    """

    logp_function: int
    outputs_function: int
    data: int
    outputs: Floats
    floor: float

    @classmethod
    def of(cls, program: Program, floor: float = -np.inf) -> "Surface":
        return cls(*program.addresses, np.empty(program.expanded_size), floor)


@intrinsic
def _call(_: Any, address: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    """Call a C function of five integers or pointers."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_function_pointer_type(types.ExternalFunctionPointer(own, id))
        return builder.call(builder.inttoptr(arguments[0], kind), arguments[1:])

    own = types.int64(*[types.uintp] * 5)
    return types.int64(*[types.uintp] * 6), build


@compiled
def height(surface: Surface, x: Floats) -> float:
    """The log density. Its terms are left in `surface.outputs[len(x):]`."""
    out, total = surface.outputs, 0.0
    failed = _call(
        surface.outputs_function, len(x), len(out), x.ctypes.data, out.ctypes.data, surface.data
    )
    for index in range(len(x), len(out)):
        if failed or not abs(out[index]) < np.inf:
            out[index] = surface.floor
        total += out[index]
    return total


@compiled
def slope(surface: Surface, x: Floats, gradient: Floats) -> float:
    """The log density, with its `gradient` filled in, or -inf unless both are finite."""
    out = surface.outputs
    failed = _call(
        surface.logp_function,
        len(x),
        x.ctypes.data,
        gradient.ctypes.data,
        out.ctypes.data,
        surface.data,
    )
    return -np.inf if failed else out[0]


@compiled
def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    """The Metropolis test, which NaN fails."""
    return np.log(rng.random()) < log_ratio


@compiled
def pick(count: int, rng: np.random.Generator) -> int:
    """One of `range(count)`. Numba's `integers` is far slower to compile and to run."""
    return int(rng.random() * count)


@compiled
def assign(x: Floats, source: Floats) -> None:
    """`x[:] = source`, which Numba takes seconds to compile."""
    for index in range(len(x)):
        x[index] = source[index]
