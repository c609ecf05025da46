"""`closedform verify` and `closedform list`, as a user runs them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from closedform.cli import main

pytestmark = pytest.mark.xdist_group("verify")
PAIRS = """
import os
import numpy as np
import pymc as pm
from scipy import stats
import closedform as cf

print("chatter")

def model(a=2.0):
    with pm.Model() as model:
        rate = pm.Gamma("rate", pm.Data("a", a), pm.Data("b", 0.5))
        pm.Poisson("y", rate, observed=pm.Data("counts", np.array([3, 1, 4, 1, 5])))
    return model

def exact(a=2.0):
    return {"rate": stats.gamma(a + 14, scale=1 / 5.5)}

"""
RIGHT = "right = cf.Pair('right', exact=exact, model=model)\n"
MEAN = "mean = cf.Pair('mean', exact=lambda: {'rate': cf.Moments(16 / 5.5)}, model=model)\n"
WRONG = "wrong = cf.Pair('wrong', exact=lambda: exact(3), model=model)\n"
BROKEN = "broken = cf.Pair('broken', exact=lambda: 1 / 0, model=model)\n"
CRASH = "crash = cf.Pair('crash', exact=exact, model=lambda: os._exit(9))\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run_command(*arguments, pairs=""):
        (tmp_path / "mine.py").write_text(PAIRS + pairs)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["closedform", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run_command


@pytest.mark.parametrize(
    ("pairs", "options", "status", "text"),
    [
        (RIGHT, [], 0, "1 case: 1 as expected"),
        (RIGHT + WRONG, [], 1, "off by one"),
        (RIGHT + BROKEN, [], 2, "ZeroDivisionError: division by zero (mine.py, line 20)"),
        (MEAN, ["--max-draws", "200"], 3, "cannot be trusted"),
        (MEAN, ["--no-sample"], 3, "no exact check"),
        (RIGHT, ["--no-sample"], 0, "--no-sample"),
    ],
)
def test_exit_statuses(run, pairs, options, status, text, seed):
    code, out, _ = run("verify", "mine.py", "--seed", str(seed), *options, pairs=pairs)
    assert code == status
    assert text in out


@pytest.mark.parametrize(
    ("arguments", "pairs", "message"),
    [
        (["verify", "gamma-poison"], "", "try gamma-poisson"),
        (["verify", "absent.py"], "", "no file"),
        (["verify", "mine.py"], "", "no cf.Pair"),
        (["verify", "mine.py"], "def (", "SyntaxError"),
        (["verify", "mine.py"], RIGHT + RIGHT.replace("right =", "again ="), "two different"),
        (["verify", "--sampler", "stan"], "", "sampler must be"),
    ],
)
def test_bad_input_gets_a_message(run, arguments, pairs, message):
    code, out, err = run(*arguments, pairs=pairs)
    assert (code, out) == (2, "")
    assert message in err


def test_output_that_cannot_be_written_ends_no_batch(run, monkeypatch, seed):
    monkeypatch.setattr("closedform.cli.outputs.Outputs.write_pair", lambda *given: 1 / 0)
    arguments = ("verify", "mine.py", "--report", "out", "--seed", str(seed))
    code, out, _ = run(*arguments, pairs=RIGHT + RIGHT.replace("right", "second"))
    assert code == 2
    assert "2 as expected, 2 broken" in out


def test_list(run):
    code, out, _ = run("list", "overlap")
    assert code == 0
    assert "overlap-naive" in out
    assert "gamma" not in out


def test_workers_change_nothing_and_a_crash_ends_no_batch(run, tmp_path, seed):
    arguments = ["verify", "mine.py", "--json", "--seed", str(seed)]
    alone = json.loads(run(*arguments, "--jobs", "1", pairs=RIGHT)[1])
    (tmp_path / "mine.py").write_text(PAIRS + CRASH + RIGHT)
    (tmp_path / "models.py").write_text("raise SystemExit('a user has a models.py too')")
    command = [Path(sys.executable).with_name("closedform"), *arguments, "--jobs", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    crash, right = json.loads(done.stdout)["results"]
    assert done.returncode == 2
    assert "died" in crash["error"]
    assert right == alone["results"][0]
    assert (alone["format"], alone["seed"], right["verdict"]) == (1, seed, "agrees")
    assert {"quantity", "statistic", "exact", "sampled", "mcse", "z"} <= set(right["checks"][0])
