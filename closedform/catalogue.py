"""What the names given to a command stand for: pairs to verify, or experiments to calibrate."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from closedform.calibration.experiment import Experiment
from closedform.verification.discovery import (
    by_name,
    catalogue_objects,
    file_objects,
    locate,
    run_file,
)
from closedform.verification.pair import Pair


def find_pairs(names: Sequence[str] = ()) -> list[Pair]:
    """Every pair of the catalogue, or those that each name or `FILE.py` stands for."""
    return list(dict.fromkeys(pair for _, pair in locate(names, Pair)))


def find_experiments(names: Sequence[str]) -> list[tuple[str | None, Experiment]]:
    """What to calibrate, each with its file: experiments, or else models, or else pairs' models."""
    if not names:
        return locate([], Experiment)
    return [found for name in names for found in _experiments(name)]


def _experiments(name: str) -> list[tuple[str | None, Experiment]]:
    if name.endswith(".py"):
        if file_objects(name, Experiment):
            return locate([name], Experiment)
        from closedform.sampling.target import MODEL

        path = Path(name).resolve()
        simulate = run_file(path).get("simulate")
        if models := file_objects(name, MODEL):
            return [
                (str(path), Experiment(key, model=partial(_same, model), simulate=simulate))
                for key, model in models.items()
            ]
        if not file_objects(name, Pair):
            raise ValueError(f"{name} has no pm.Model, cf.Experiment or cf.Pair at module level")
    else:
        simulate, known = None, by_name(catalogue_objects(Experiment).values())
        pairs = by_name(catalogue_objects(Pair).values())
        if name in known or (name not in pairs and any(name in key for key in known)):
            return locate([name], Experiment)
    return [
        (file, Experiment(pair.name, model=_first_model(pair), simulate=simulate))
        for file, pair in locate([name], Pair)
    ]


def _same[T](value: T) -> T:
    return value


def _first_model(pair: Pair) -> Callable[[], Any]:
    made = pair.generate(np.random.default_rng(0)) if pair.generate and not pair.cases else {}
    return partial(pair.model, **next(iter(pair.cases.values()), made))
