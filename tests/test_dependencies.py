"""What the library and the catalogue import is declared, so that `pip install` is enough."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent
REQUIRED = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
# Imported inside a function, and only for a user who has brought a scheduler or their claim.
OPTIONAL = {"distributed", "jax", "torch"}


def imports():
    """Each file with each outside package that it imports, and whether that is at its top."""
    for path in [*(ROOT / "closedform").rglob("*.py"), *(ROOT / "models").rglob("*.py")]:
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            for package in {name.partition(".")[0] for name in names}:
                if package not in {*sys.stdlib_module_names, "closedform"}:
                    yield path.relative_to(ROOT).as_posix(), package, node in tree.body


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def test_every_direct_import_is_a_dependency():
    declared, providers = set(map(canonical, REQUIRED)), packages_distributions()
    undeclared = {
        (file, package)
        for file, package, at_top in imports()
        if declared.isdisjoint(map(canonical, providers.get(package, [])))
        and (at_top or package not in OPTIONAL)
    }
    assert undeclared == {("closedform/pytest_plugin.py", "pytest")}  # only pytest loads it


def test_nutpie_is_used_in_one_file_and_has_an_upper_bound():
    users = {file for file, package, _ in imports() if package == "nutpie"}
    assert users == {"closedform/sampling/nutpie_api.py"}
    [requirement] = [line for line in REQUIRED if canonical(line) == "nutpie"]
    assert "<" in requirement
