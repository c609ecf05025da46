"""What it takes to reproduce a run: its seed, its options and the library versions."""

import secrets
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from numbers import Integral
from types import MappingProxyType
from typing import Any

from closedform.reporting.schema import SCHEMAS, stored

_LIBRARIES = ("closedform", "pymc", "pytensor", "nutpie", "arviz", "arviz-stats", "numpy", "scipy")
_flags: ContextVar[Mapping[str, str]] = ContextVar("flags", default=MappingProxyType({}))


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def resolve_seed(seed: int | None) -> int:
    """The given seed, or a fresh one that is short enough to retype."""
    if seed is None:
        return secrets.randbelow(2**31)
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number, 0 or more; got {seed!r}")
    return int(seed)


def given_options(arguments: Mapping[str, Any], keywords: Iterable[str]) -> dict[str, Any]:
    """Those of a function's `arguments` that are among the `keywords`, and are not None."""
    return {keyword: arguments[keyword] for keyword in keywords if arguments[keyword] is not None}


@contextmanager
def spelling_as(flags: Mapping[str, str]) -> Iterator[None]:
    """While a command runs, `option` gives each of these keywords as its flag."""
    token = _flags.set(flags)
    try:
        yield
    finally:
        _flags.reset(token)


def option(keyword: str, value: object = None) -> str:
    """An option as its user would type it: `half_life=20`, or `--half-life 20` in a command."""
    if flag := _flags.get().get(keyword):
        if value is False:
            return _words(keyword, value)[0]
        if value is None or value is True:
            return flag
        values = value if isinstance(value, list) else [value]
        return " ".join(shlex.join([flag, str(one)]) for one in values)
    return keyword if value is None else _keyword(keyword, value)


def _keyword(name: str, value: object) -> str:
    return f'{name}=float("inf")' if repr(value) == "inf" else f"{name}={value!r}"


def flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def _words(keyword: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [flag(keyword if value else f"no_{keyword}")]
    return [flag(keyword), str(value)]


def command_line(words: Sequence[str], **options: object) -> str:
    """A `closedform` command. An option that is None is left out, and a list repeats its flag."""
    given = [
        word
        for keyword, values in options.items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
        for word in _words(keyword, value)
    ]
    return shlex.join(["closedform", *words, *given])


@stored("replay", "function subject options chosen")
@dataclass(frozen=True)
class Replay:
    """The call that makes a result again: `function(subject, **options)`.

    `subject` is source text, and `chosen` names the options that the caller gave.
    """

    function: str = ""
    subject: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    chosen: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, function: str, subject: str, defaults: Mapping[str, Any], given: Mapping[str, Any]
    ) -> "Replay":
        """An option that is given as None is not given."""
        chosen = {keyword: value for keyword, value in given.items() if value is not None}
        seed = {"seed": None} if "seed" in chosen else {}  # it comes first
        return cls(function, subject, _literal({**seed, **defaults, **chosen}), tuple(chosen))

    @property
    def call(self) -> str:
        """With every option, since a later release may have other defaults."""
        keywords = [_keyword(k, value) for k, value in self.options.items() if value is not None]
        return self.function and f"{self.function}({', '.join([self.subject, *keywords])})"

    @property
    def hint(self) -> str:
        """A sentence on what to pass again, if anything."""
        # What a command has no flag for came from the pair or the experiment, and will again.
        flags = [keyword for keyword in self.chosen if keyword in _flags.get()]
        given = [option(keyword, self.options[keyword]) for keyword in flags or self.chosen]
        return f"Replay with {(' ' if flags else ', ').join(given)}." if given else ""


def _literal(value: Any) -> Any:
    """A copy that can be typed and saved. A model's variable, as a key, becomes its name."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {getattr(key, "name", key): _literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_literal(item) for item in value]
    known = isinstance(value, int | float | str | None) or type(value) in SCHEMAS
    return value if known else str(value)
