"""Many pairs at once, in worker processes."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from joblib import Parallel, cpu_count, delayed

from closedform.catalogue import explain, locate
from closedform.pair import Pair
from closedform.result import Broken, Result

type Outcome = Result | Broken
type Located = tuple[str | None, Pair]
type PairObserver = Callable[[Located, Sequence[Outcome]], object]


def verify_batch(
    pairs: Sequence[Located],
    seed: int,
    options: Mapping[str, Any],
    jobs: int | None = None,
    on_pair: PairObserver | None = None,
) -> Iterator[Outcome]:
    """Yield each case's outcome as it comes, without its draws.

    `on_pair` runs in the worker, and sees a pair's outcomes with their draws. Pairs with the same
    model function go to one worker, which compiles it once.
    """
    groups: dict[object, list[tuple[str | None, str]]] = {}
    for path, pair in pairs:
        groups.setdefault(pair.model, []).append((path, pair.name))
    parallel = Parallel(
        n_jobs=min(jobs or cpu_count(), len(groups)), return_as="generator_unordered", batch_size=1
    )
    tasks = (delayed(_verify_group)(group, seed, options, on_pair) for group in groups.values())
    for outcomes in parallel(tasks):
        yield from outcomes


def _verify_group(
    group: Sequence[tuple[str | None, str]],
    seed: int,
    options: Mapping[str, Any],
    on_pair: PairObserver | None,
) -> list[Outcome]:
    """Workers find the pairs again by name, since a user's functions may not pickle."""
    from closedform.checks.verify import verify_case

    outcomes: list[Outcome] = []
    # What a user's code prints must not mix with JSON on standard output.
    with contextlib.redirect_stdout(sys.stderr):
        for path, name in group:
            pair = next(found for _, found in locate([path or name], Pair) if found.name == name)
            cases: list[Outcome] = []
            for case in pair.cases:
                try:
                    result = verify_case(pair, case, seed, options)
                except Exception as error:
                    cases.append(Broken(f"{name}/{case}", pair.expect, explain(error, path)))
                    continue
                cases.append(result if on_pair else replace(result, trace=None))
            if on_pair:
                on_pair((path, pair), cases)
            outcomes += [o if isinstance(o, Broken) else replace(o, trace=None) for o in cases]
    return outcomes
