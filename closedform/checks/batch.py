"""Many pairs at once, in worker processes."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from joblib import cpu_count

from closedform.catalogue import explain, locate
from closedform.checks.workers import run_in_processes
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
    work = partial(_verify_group, seed=seed, options=options, on_pair=on_pair)
    # The longest first, so that no worker is left with one while the others idle.
    tasks = sorted(groups.values(), key=len, reverse=True)
    workers = min(jobs or cpu_count(), len(tasks))
    done = map(work, tasks) if workers == 1 else run_in_processes(work, tasks, workers, _crashed)
    for outcomes in done:
        yield from outcomes


def _crashed(group: Sequence[tuple[str | None, str]]) -> list[Outcome]:
    error = "its worker process died, from a crash in compiled code or for want of memory"
    pairs = [_find(path, name) for path, name in group]
    return [Broken(f"{p.name}/{case}", p.expect, error) for p in pairs for case in p.cases]


def _find(path: str | None, name: str) -> Pair:
    return next(found for _, found in locate([path or name], Pair) if found.name == name)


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
            pair = _find(path, name)
            cases: list[Outcome] = []
            for case in pair.cases:
                try:
                    result = verify_case(pair, case, seed, options)
                except Exception as error:
                    cases.append(Broken(f"{name}/{case}", pair.expect, explain(error, path)))
                    continue
                cases.append(result if on_pair else replace(result, trace=None))
            try:
                if on_pair:
                    on_pair((path, pair), cases)
            except Exception as error:
                cause = f"its output could not be written: {explain(error, path)}"
                cases.append(Broken(f"{name}/(output)", pair.expect, cause))
            outcomes += [o if isinstance(o, Broken) else replace(o, trace=None) for o in cases]
    return outcomes
