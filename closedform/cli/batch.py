"""Many pairs at once, in worker processes."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from joblib import cpu_count

from closedform.cli.outputs import Located, Outputs
from closedform.cli.workers import run_in_processes
from closedform.reporting.outcome import Broken
from closedform.verification.discovery import explain, locate
from closedform.verification.pair import Pair
from closedform.verification.result import PairResult, Result

type Group = Sequence[tuple[str | None, str]]


def verify_batch(
    pairs: Sequence[Located],
    seed: int,
    options: Mapping[str, Any],
    jobs: int | None,
    outputs: Outputs,
) -> Iterator[PairResult]:
    """Yield each pair's result as it comes, without its draws unless it is to be pictured.

    Pairs with the same model function go to one worker, which compiles it once.
    """
    groups: dict[object, list[tuple[str | None, str]]] = {}
    for path, pair in pairs:
        groups.setdefault(pair.model, []).append((path, pair.name))
    work = partial(_verify_group, seed=seed, options=options, outputs=outputs)
    # The longest first, so that no worker is left with one while the others idle.
    tasks = sorted(groups.values(), key=len, reverse=True)
    if len(tasks) == 1:  # a worker would take longer to start than a case takes to run
        yield from work(tasks[0])
        return
    in_workers = partial(run_in_processes, work, jobs=min(jobs or cpu_count(), len(tasks)))
    alone: list[Group] = []
    for outcomes in in_workers(tasks, if_failed=partial(_split_or_broken, alone)):
        yield from outcomes
    for outcomes in in_workers(alone, if_failed=_broken):
        yield from outcomes


def _split_or_broken(alone: list[Group], group: Group, error: BaseException) -> list[PairResult]:
    """A crash is the fault of one pair, so those that shared its worker are run again alone."""
    if len(group) == 1:
        return _broken(group, error)
    alone.extend([one] for one in group)
    return []


def _broken(group: Group, error: BaseException) -> list[PairResult]:
    [(path, name)] = group
    died = "its worker process died, from os._exit, a crash in compiled code or want of memory"
    cause = died if isinstance(error, BrokenExecutor) else explain(error, path)
    pair = _find(path, name)
    return [
        PairResult(name, tuple(Broken(f"{name}/{c}", pair.expect, cause) for c in pair.case_names))
    ]


def _find(path: str | None, name: str) -> Pair:
    return next(found for _, found in locate([path or name], Pair) if found.name == name)


def _verify_group(
    group: Group, seed: int, options: Mapping[str, Any], outputs: Outputs
) -> list[PairResult]:
    """Workers find the pairs again by name, since a user's functions may not pickle."""
    # What a user's code prints must not mix with JSON on standard output.
    with contextlib.redirect_stdout(sys.stderr):
        return [
            _verify_pair(_find(path, name), path, seed, options, outputs) for path, name in group
        ]


def _verify_pair(
    pair: Pair, path: str | None, seed: int, options: Mapping[str, Any], outputs: Outputs
) -> PairResult:
    from closedform.verification.verify import verify_case

    cases: list[Result | Broken] = []
    for case in pair.case_names:
        result = _attempt(partial(verify_case, pair, case, seed, options), path)
        if isinstance(result, str):
            cases.append(Broken(f"{pair.name}/{case}", pair.expect, result))
        else:
            cases.append(result if outputs.need_draws else _bare(result))
    whole = PairResult(pair.name, tuple(cases))
    if fault := _attempt(partial(outputs.write_pair, whole, path), path):
        cause = f"its output could not be written: {fault}"
        cases.append(Broken(f"{pair.name}/(output)", pair.expect, cause))
    return PairResult(
        pair.name, tuple(cases if pair.name in outputs.figures else map(_bare, cases))
    )


def _bare(case: Result | Broken) -> Result | Broken:
    return replace(case, trace=None) if isinstance(case, Result) else case


def _attempt[T](call: Callable[[], T], path: str | None) -> T | str:
    """What `call` returns, or why it did not. An exit or a panic in Rust is no Exception."""
    try:
        return call()
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return explain(error, path)
