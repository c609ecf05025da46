"""The order of the packages, and what each may import. Imports inside functions count."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

LIBRARY = Path(__file__).parent.parent / "closedform"
# A package imports only from the lines above its own. The entry points may use one another.
ORDER = [
    {"reporting", "exact"},
    {"draws"},
    {"claims"},
    {"sampling"},
    {"verification"},
    {"calibration", "likelihoods", "studies"},
    {"series"},
    {"storage", "catalogue"},
    {"cli", "pytest_plugin", "__init__"},
]
RANKS = {package: rank for rank, line in enumerate(ORDER) for package in line}
ONLY_IN = {
    "pytensor": {"sampling"},
    "nutpie": {"sampling"},
    "pymc": {"sampling", "likelihoods"},  # a likelihood is written in PyMC's distributions
}
# It is imported only for a claim that is one of PyMC's distributions.
PYMC_CLAIMS = "claims.foreign.pymc"
SOURCES = {
    ".".join(path.relative_to(LIBRARY).with_suffix("").parts): path.read_text()
    for path in LIBRARY.rglob("*.py")
}


def imported(source, *, for_types):
    """The dotted names that a source imports, with or without those that only annotations need."""
    waiting = [ast.parse(source)]
    while waiting:
        match node := waiting.pop():
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                assert not node.level
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            case ast.If(ast.Name("TYPE_CHECKING")) if not for_types:
                pass
            case _:
                waiting += ast.iter_child_nodes(node)


def breaches(module, source):
    own = module.split(".")[0]
    for name in imported(source, for_types=True):
        library, package, *_ = (*name.split("."), "")
        if library == "closedform" and package != own and RANKS.get(package, 99) >= RANKS[own]:
            yield name
    for name in imported(source, for_types=False):
        library = name.split(".")[0]
        excused = module == PYMC_CLAIMS and library in ("pymc", "pytensor")
        if own not in ONLY_IN.get(library, {own}) and not excused:
            yield name


def test_packages_import_only_those_above_them():
    assert not {m: found for m, source in SOURCES.items() if (found := [*breaches(m, source)])}


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("draws.a", "def f():\n    from closedform.claims import claim"),
        ("exact.a", "from closedform import reporting"),
        ("studies.a", "import closedform.likelihoods.swap"),
        ("cli.a", "from closedform.models import edge"),
        ("series.a", "import closedform as cf"),
        ("draws.a", "class A:\n    def f():\n        import pymc"),
        ("claims.foreign.a", "import pymc"),
        ("likelihoods.a", "import pytensor.tensor as pt"),
    ],
)
def test_a_breach_is_seen(module, source):
    assert list(breaches(module, source))


def test_no_modules_import_each_other_in_a_cycle():
    def home(name):
        parts = name.split(".")[1:]
        tried = (
            ".".join(parts[:end]) + tail for end in (len(parts), -1) for tail in ("", ".__init__")
        )
        return next(module for module in tried if module in SOURCES)

    graph = {
        module: {home(n) for n in imported(source, for_types=False) if n.startswith("closedform.")}
        for module, source in SOURCES.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_no_folder_is_a_heap():
    assert max(Counter(module.rpartition(".")[0] for module in SOURCES).values()) <= 16


def test_no_type_name_means_two_things():
    names = Counter(
        node.name if isinstance(node, ast.ClassDef) else node.name.id
        for source in SOURCES.values()
        for node in ast.parse(source).body
        if isinstance(node, ast.ClassDef | ast.TypeAlias)
    )
    assert not [name for name, count in names.items() if count > 1]
