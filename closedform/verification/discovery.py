"""Finding named objects, such as pairs: in installed catalogues, and in users' files.

A package joins the catalogue by naming itself under the entry point group `closedform.catalogue`.
"""

import difflib
import pkgutil
import runpy
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from closedform.verification.pair import Pair

type Attribute = tuple[str, Any]


def catalogue_objects[T](kind: type[T]) -> dict[str, T]:
    """The module-level objects of a kind in every installed catalogue, by `module.attribute`."""
    members, faults = _catalogue()
    for name, fault in faults.items():
        warnings.warn(f"{name}: {fault}", stacklevel=1)
    return _of_kind(kind, members)


def catalogue_faults() -> dict[str, str]:
    """Each entry point, or module of one, that is left out of the catalogue, and why."""
    return _catalogue()[1]


def file_objects[T](path: str | Path, kind: type[T]) -> dict[str, T]:
    """The module-level objects of a kind in a user's file, by attribute."""
    return _of_kind(kind, run_file(Path(path).resolve()).items())


def locate[T](names: Sequence[str], kind: type[T]) -> list[tuple[str | None, T]]:
    """Objects with a `name`, each with its file, or None if it is in the catalogue.

    A name stands for the object so called or, failing that, for all whose names contain it.
    """
    if not names:
        return [
            (None, _in_full(found)) for found in by_name(catalogue_objects(kind).values()).values()
        ]
    located: list[tuple[str | None, T]] = []
    for name in names:
        if name.endswith(".py"):
            in_file = by_name(file_objects(name, kind).values())
            if not in_file:
                raise ValueError(f"{name} has no cf.{kind.__name__} at module level")
            located.extend((str(Path(name).resolve()), found) for found in in_file.values())
        else:
            located.extend((None, _in_full(found)) for found in _matching(name, kind))
    located = list(dict.fromkeys(located))
    by_name(found for _, found in located)
    return located


@cache
def _in_full[T](found: T) -> T:
    """The catalogue's named cases pass the Monte Carlo check too, whatever exact checks find."""
    if isinstance(found, Pair):
        return replace(found, options={"sample": "full", **found.options})
    return found


def _matching[T](name: str, kind: type[T]) -> list[T]:
    known = by_name(catalogue_objects(kind).values())
    matches = [known[name]] if name in known else [known[key] for key in known if name in key]
    if not matches:
        close = difflib.get_close_matches(name, known, n=3, cutoff=0.4) or list(known)[:3]
        raise ValueError(f"no {kind.__name__.lower()} is called {name!r}; try {', '.join(close)}")
    return matches


def by_name[T](objects: Iterable[T]) -> dict[str, T]:
    named: dict[str, T] = {}
    for found in objects:
        name = found.name  # type: ignore[attr-defined]
        if named.setdefault(name, found) is not found:
            raise ValueError(f"two different {type(found).__name__.lower()}s are called {name!r}")
    return named


def _of_kind[T](kind: type[T], members: Iterable[Attribute]) -> dict[str, T]:
    """Each once, however many modules import it. Those in a list or a tuple count too."""
    found: dict[int, tuple[str, T]] = {}
    for name, value in members:
        listed = isinstance(value, list | tuple)
        for index, item in enumerate(value if listed else [value]):
            if isinstance(item, kind):
                found.setdefault(id(item), (f"{name}[{index}]" if listed else name, item))
    return dict(found.values())


def _catalogue() -> tuple[list[Attribute], dict[str, str]]:
    """The members of every module that loads, and what is wrong with each of the others."""
    members: list[Attribute] = []
    faults: dict[str, str] = {}
    taken: dict[tuple[type, str], object] = {}
    entries = entry_points(group="closedform.catalogue")
    # Ours first, so that installing a package cannot change what a name means.
    for entry in sorted(entries, key=lambda entry: (entry.name != "closedform", entry.name)):
        with _noting(faults, f"{entry.name} = {entry.value}"):
            package = entry.load()
            inner = pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}.")
            for name in [package.__name__, *(info.name for info in inner)]:
                with _noting(faults, f"{entry.name} = {name}"):
                    members += _members(import_module(name), taken)
    return members, faults


def _members(module: ModuleType, taken: dict[tuple[type, str], object]) -> list[Attribute]:
    members = [(f"{module.__name__}.{key}", value) for key, value in vars(module).items()]
    for found in _of_kind(object, members).values():
        ours = type(found).__module__.startswith("closedform.")
        name = getattr(found, "name", None) if ours else None
        if name and taken.setdefault((type(found), name), found) is not found:
            raise ValueError(f"another {type(found).__name__.lower()} is called {name!r}")
    return members


@contextmanager
def _noting(faults: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        faults[name] = f"this part of the catalogue could not be loaded: {explain(error, None)}"


@cache
def run_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    # As for a script, the file may import its neighbours.
    sys.path.insert(0, str(path.parent))
    try:
        return runpy.run_path(str(path), run_name=f"closedform_user_{path.stem}")
    except (Exception, SystemExit) as error:
        raise ValueError(f"{path.name} could not be loaded: {explain(error, str(path))}") from error


def explain(error: BaseException, path: str | None) -> str:
    """An error on one line, with the last line of the user's file that it passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    if isinstance(error, SystemExit):
        return f"a call of sys.exit({'' if error.code is None else repr(error.code)}){where}"
    return f"{type(error).__name__}: {error}{where}"
