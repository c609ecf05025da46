"""Random cases of a pair, checked exactly, and the smallest of them that fails."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from closedform.claims.marginals import InvalidParameters
from closedform.reporting.provenance import Replay
from closedform.verification.exact.proofs import Proofs
from closedform.verification.exact.records import Generated
from closedform.verification.exact.verdict import exact_result
from closedform.verification.pair import Pair
from closedform.verification.result import Result

type Case = Mapping[str, Any]
type Prover = Callable[[Case, np.random.SeedSequence], Proofs]

# After a failure, this many more cases are made, and at most this many smaller ones are checked.
_MORE_MADE, _MORE_CHECKED = 2000, 100
_PLAIN = (np.float64, np.int64, np.bool_)


def verify_generated(
    pair: Pair, prove: Prover, stream: np.random.SeedSequence, replay: Replay
) -> Result:
    """The cases are checked from the smallest up, so the first to fail is the smallest.

    No case is edited to make it smaller, since that could break what `generate` guarantees.
    """
    for_cases, for_more, for_checks = stream.spawn(3)

    def attempt(case: Case) -> Proofs | Exception:
        try:
            return prove(case, for_checks.spawn(1)[0])
        except (InvalidParameters, ArithmeticError) as error:
            return error
        except Exception as error:
            raised = f"{type(error).__name__}: {error}"
            raise ValueError(f"{raised}. The generated case was {as_source(case)}") from error

    worst: tuple[Result, Case] | None = None
    for count, case in enumerate(sorted(_cases(pair, for_cases, pair.generated), key=_size), 1):
        if _fails(found := attempt(case)):
            more = (own for own in _cases(pair, for_more, _MORE_MADE) if _size(own) < _size(case))
            tried = ((attempt(own), own) for own in _spread(sorted(more, key=_size)))
            found, smallest = next((each for each in tried if _fails(each[0])), (found, case))
            return _failure(found, Generated(count, as_source(smallest)), replay)
        assert isinstance(found, Proofs)
        result = exact_result(found, replay)
        if worst is None or _doubt(result) > _doubt(worst[0]):
            worst = result, case
    assert worst is not None
    source = "" if worst[0].verdict == "agrees" else as_source(worst[1])
    return replace(worst[0], generated=Generated(pair.generated, source))


def _cases(pair: Pair, stream: np.random.SeedSequence, count: int) -> Iterator[Case]:
    assert pair.generate is not None
    rng = np.random.default_rng(stream)
    for _ in range(count):
        if not isinstance(case := pair.generate(rng), Mapping):
            raise ValueError(f"generate must return a case, as a dict; got {type(case).__name__}")
        yield copy.deepcopy(dict(case))  # it may refill one array


def _spread(cases: list[Case]) -> list[Case]:
    """Mostly the smallest, but some of every size."""
    places = np.geomspace(1, max(len(cases), 1), _MORE_CHECKED).astype(int) - 1
    return [cases[place] for place in np.unique(places) if cases]


def _fails(found: Proofs | Exception) -> bool:
    return isinstance(found, Exception) or found.refuted


def _doubt(result: Result) -> tuple[bool, float]:
    """Of the cases that leave no verdict, the smallest is kept; of the rest, the coarsest."""
    return (False, result.resolution) if result.verdict == "agrees" else (True, 0.0)


def _failure(found: Proofs | Exception, generated: Generated, replay: Replay) -> Result:
    if isinstance(found, Proofs):
        return replace(exact_result(found, replay), generated=generated)
    fault = str(found) if isinstance(found, ValueError) else f"{type(found).__name__}: {found}"
    generated = replace(generated, fault=fault)
    return Result("disagrees", np.nan, np.nan, (), None, None, replay, generated=generated)


def _size(value: Any) -> tuple[int, float]:
    """How many numbers it holds, and then how large its whole numbers are."""
    if isinstance(value, Mapping | list | tuple):
        sizes = [_size(own) for own in (value.values() if isinstance(value, Mapping) else value)]
        return sum(size[0] for size in sizes), sum(size[1] for size in sizes)
    array = np.asarray(value if isinstance(value, Real) or hasattr(value, "shape") else 0)
    return array.size, float(np.abs(array, dtype=float).sum()) if array.dtype.kind in "iu" else 0.0


def as_source(value: Any) -> str:
    """Python that makes it again to the last digit, given `np` and `pd`."""
    match value:
        case np.ndarray():
            plain = value.size and value.dtype in _PLAIN
            dtype = "" if plain else f", dtype={str(value.dtype)!r}"
            shape = f".reshape({value.shape})" if value.ndim > 1 and not value.size else ""
            return f"np.array({as_source(value.tolist())}{dtype}){shape}"
        case np.generic() if value.dtype in _PLAIN:
            return as_source(value.item())
        case float() if not np.isfinite(value):
            return f"{'-' * (value < 0)}np.{abs(value)}"
        case pd.Series() | pd.DataFrame():
            rest = {"columns": list(value.columns)} if value.ndim == 2 else {"name": value.name}
            named = (
                f"{k}={as_source(v)}" for k, v in ({"index": list(value.index)} | rest).items()
            )
            return f"pd.{type(value).__name__}({as_source(value.to_numpy())}, {', '.join(named)})"
        case pd.Timestamp():
            return f"pd.{value!r}"
        case Mapping():
            return "{" + ", ".join(f"{k!r}: {as_source(own)}" for k, own in value.items()) + "}"
        case list():
            return f"[{', '.join(map(as_source, value))}]"
        case tuple():
            return f"({', '.join(map(as_source, value))}{',' * (len(value) == 1)})"
    return repr(value)
