import json
import os
import py_compile
import signal
import subprocess
import sys
import threading
import time
from fractions import Fraction
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

from neurosim.errors import InputError, LimitError
from neurosim.lab.sweeps.summary import summarize
from neurosim.lab.sweeps.sweep import FailedTrialWarning, sweep

GRID = {"scale": [1, 2.5], "shape": ["a", "b", "c"]}


def draw(scale, shape, seed):
    value = np.random.default_rng([seed, ord(shape)]).normal() * scale
    return {"value": value, "positive": value > 0, "pair": np.arange(2), "error": None if seed else Fraction(1, 4)}


def test_a_row_per_trial_in_the_order_of_the_grid():
    table = sweep(lambda a, b, seed: 100 * a + 10 * b + seed, {"a": [1, 2], "b": range(2)}, [7, 3], jobs=1)
    assert list(table.columns) == ["a", "b", "seed", "value", "failure"]
    assert table["value"].tolist() == [107, 103, 117, 113, 207, 203, 217, 213]
    assert table.attrs["seeds"] == [7, 3]
    assert table.attrs["versions"]["numpy"] == np.__version__


def test_every_point_is_tried_with_one_seed_before_the_next():
    tried = []
    sweep(lambda a, seed: tried.append((a, seed)), {"a": [1, 2]}, [7, 3], jobs=1)
    assert tried == [(1, 7), (2, 7), (1, 3), (2, 3)]


def test_points_may_be_listed_and_a_single_value_is_an_axis():
    assert sweep(lambda a, b=5: a + b, [{"a": 1}, {"a": 2, "b": 1}], jobs=1)["value"].tolist() == [6, 3]
    assert sweep(lambda a, b: a * b, {"a": "xy", "b": np.array([1, 2])}, jobs=1)["value"].tolist() == ["xy", "xyxy"]


def test_a_set_may_mix_kinds_and_a_result_may_fill_in_a_default():
    assert sweep(lambda a: str(a), {"a": {10, None, 9}}, jobs=1)["value"].tolist() == ["9", "10", "None"]
    assert sweep(lambda a, b=5: {"b": b}, [{"a": 1}, {"a": 2, "b": 1}], jobs=1)["b"].tolist() == [5, 1]


def test_a_trial_cannot_change_the_arguments_of_another():
    table = sweep(lambda items, seed: items.append(seed) or len(items), {"items": [[]]}, 3, jobs=1)
    assert table["value"].tolist() == [1, 1, 1]


def test_processes_give_the_same_table_and_so_does_a_resumed_sweep(tmp_path):
    expected = sweep(draw, GRID, 40, jobs=1)
    assert_frame_equal(sweep(draw, GRID, 40, jobs=2, store=tmp_path), expected, check_exact=True)
    again = sweep(draw, GRID, 40, store=tmp_path)
    assert again.attrs["resumed"] == 240
    assert_frame_equal(again, expected, check_exact=True)
    header = json.loads(Path(again.attrs["journal"]).read_text().splitlines()[0])
    assert header["digest"] == again.attrs["digest"]
    assert header["seeds"] == list(range(40))
    assert header["points"][1] == {"scale": 1, "shape": "b"}


def test_a_trial_that_raises_exits_or_crashes_loses_no_other():
    def fragile(x):
        if x == 50:
            os._exit(3)
        if x == 60:
            sys.exit("enough")
        return object() if x == 70 else 1 / x

    with pytest.warns(FailedTrialWarning, match="4 of 200 trials failed.*ZeroDivisionError"):
        table = sweep(fragile, {"x": range(200)}, jobs=2)
    failures = table["failure"].dropna()
    assert list(failures.index) == [0, 50, 60, 70]
    assert "process died" in failures[50]
    assert "cannot go in a table" in failures[70]
    assert table["value"].dropna().tolist() == [1 / x for x in range(200) if x not in failures.index]


def test_a_failed_trial_is_tried_again_and_a_torn_line_is_dropped(tmp_path):
    def needs_a_folder(x):
        (tmp_path / ("later" if x == 1 else "") / "log").touch()
        return x

    with pytest.warns(FailedTrialWarning):
        first = sweep(needs_a_folder, {"x": range(4)}, jobs=1, store=tmp_path)
    journal = Path(first.attrs["journal"])
    journal.write_bytes(journal.read_bytes()[:-9])
    (tmp_path / "later").mkdir()
    for resumed in (2, 4):
        table = sweep(needs_a_folder, {"x": range(4)}, jobs=1, store=tmp_path)
        assert (table.attrs["resumed"], table["value"].tolist()) == (resumed, [0, 1, 2, 3])


CELL = """
import numpy as np
GAIN, WEIGHTS = 2, np.arange(2000)
class Tool:
    size = 3
    def use(self): return self.size + 1
    @property
    def edge(self): return 5
    @staticmethod
    def grip(): return 6
def helper(x, bias=7): return x * GAIN + bias
def make(offset):
    return lambda x: helper(x) + offset + int(WEIGHTS.sum()) + Tool().use() + Tool().edge + Tool.grip()
trial = make(10)
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 2,", "= 3,"),
        ("arange(2000)", "arange(2000) + (np.arange(2000) == 900)"),
        ("size = 3", "size = 4"),
        ("size + 1", "size - 1"),
        ("return 5", "return 4"),
        ("return 6", "return 4"),
        ("bias=7", "bias=8"),
        ("make(10)", "make(11)"),
    ],
)
def test_a_changed_study_never_reuses_old_rows(tmp_path, old, new):
    def run(cell):
        names = {"__name__": "__main__"}
        exec(cell, names)
        table = sweep(names["trial"], {"x": [1]}, jobs=1, store=tmp_path)
        assert table["value"][0] == names["trial"](1)
        return table.attrs["resumed"]

    assert [run(CELL), run(CELL.replace(old, new)), run("\n# a comment\n" + CELL)] == [0, 0, 1]


def test_a_study_may_refer_to_a_large_tangle_of_objects(tmp_path):
    def run(last):
        nodes = [[] for _ in range(3000)]
        for place, node in enumerate(nodes):
            node += [nodes[place - 1], nodes[place - 2], last if place == 1500 else 0]
        return sweep(lambda: len(nodes), {}, jobs=1, store=tmp_path).attrs["resumed"]

    assert [run(0), run(1), run(0)] == [0, 0, 1]


def stat_without_times(path, **options):
    """As on a disk whose clock is too coarse to tell two writes apart."""
    return os.stat_result(tuple(os.stat(path, **options)))  # noqa: PTH116


@pytest.mark.parametrize("stat", [Path.stat, stat_without_times])
def test_a_changed_file_that_a_trial_read_is_a_changed_study(tmp_path, monkeypatch, stat):
    monkeypatch.setattr(Path, "stat", stat)

    def run(text):
        (tmp_path / "gain").write_text(text)
        table = sweep(lambda x: x * int((tmp_path / "gain").read_text()), {"x": [2]}, jobs=1, store=tmp_path)
        return table["value"][0], table.attrs["resumed"]

    assert [run("3"), run("3"), run("4"), run("4"), run("3")] == [(6, 0), (6, 1), (8, 0), (8, 1), (6, 1)]


def test_a_file_is_seen_in_a_trial_that_runs_a_sweep_of_its_own(tmp_path):
    def trial():
        inner = sweep(lambda: int((tmp_path / "within").read_text()), {}, jobs=1)
        return inner["value"][0] + int((tmp_path / "after").read_text())

    def run(within, after):
        (tmp_path / "within").write_text(within)
        (tmp_path / "after").write_text(after)
        return sweep(trial, {}, jobs=1, store=tmp_path)["value"][0]

    assert [run("1", "10"), run("2", "10"), run("2", "20")] == [11, 12, 22]


@pytest.mark.parametrize("line", ["from kit import gains", "from . import gains"])
def test_a_module_that_a_trial_imports_for_itself_is_part_of_the_study(tmp_path, monkeypatch, line):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "__init__.py").write_text(f"def trial():\n    {line}\n    return gains.GAIN\n")
    monkeypatch.syspath_prepend(tmp_path)

    def run(gain):
        (tmp_path / "kit" / "gains.py").write_text(f"GAIN = {gain}")
        py_compile.compile(tmp_path / "kit" / "gains.py")  # so that no trial opens the source
        with patch.dict(sys.modules):
            return sweep(import_module("kit").trial, {}, jobs=1, store=tmp_path)["value"][0]

    assert [run(1), run(22)] == [1, 22]


SCRIPT = """
import os, sys, time
import neurosim as ns
import helper
from neurosim.lab.sweeps.sweep import sweep
helper.GAIN = 3
NAMES = {"a", "b", "c"}
def trial(x, seed):
    while x >= 5 and os.path.exists("hold"):
        open(f"held-{os.getpid()}", "w").close()
        time.sleep(0.05)
    return helper.scaled(x) + len(NAMES)
table = sweep(trial, {"x": range(8)}, jobs=2, store="rows")
print(table.attrs["resumed"], *table["value"])
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("how", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.full)])
def test_a_killed_script_leaves_no_worker_and_resumes(tmp_path, how):
    import psutil

    (tmp_path / "study.py").write_text(SCRIPT)
    (tmp_path / "helper.py").write_text("GAIN = 1\ndef scaled(x): return GAIN * x\n")
    (tmp_path / "hold").touch()
    command = [sys.executable, "study.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "1"}) as first:
        wait_until(lambda: len(list(tmp_path.glob("held-*"))) == 2)
        workers = [psutil.Process(int(path.name[5:])) for path in tmp_path.glob("held-*")]
        first.send_signal(how)

    def ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(ended, workers)))
    (tmp_path / "hold").unlink()
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "2"})
    assert list(map(int, output.split())) == [5, *(3 * x + 3 for x in range(8))]


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_table(tmp_path):
    from distributed import LocalCluster

    def trial(scale, shape, seed):
        if (shape, seed) == ("b", 3) and (tmp_path / "armed").exists():
            (tmp_path / "armed").rename(tmp_path / f"killed-{os.getpid()}")
            os.kill(os.getpid(), signal.SIGKILL)
        return draw(scale, shape, seed)

    expected = sweep(trial, GRID, 6, jobs=1)
    (tmp_path / "armed").touch()
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    ) as cluster:
        table = sweep(trial, GRID, 6, cluster=cluster.scheduler_address)
    assert len(list(tmp_path.glob("killed-*"))) == 1
    assert_frame_equal(table, expected, check_exact=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": {"x": []}}, r"grid\['x'\] is empty"),
        ({"grid": {"y": [1]}}, "parameters are the grid's keys"),
        ({"grid": {"seed": [1]}}, "use seeds="),
        ({"grid": [1, 2]}, "grid must map names"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": [1, 1]}, "no seed comes twice"),
        ({"jobs": 0}, "jobs is 0"),
        ({"jobs": 2, "cluster": "unused"}, "not both"),
        ({"function": lambda x: x, "seeds": 2}, "no parameter 'seed'"),
        ({"function": lambda x, lock=threading.Lock(): x}, "cannot be sent.*jobs=1"),  # noqa: B008
        ({"store": __file__}, "cannot keep results"),
    ],
)
def test_a_bad_study_is_refused_before_any_trial(arguments, message):
    with pytest.raises(InputError, match=message):
        sweep(**{"function": lambda x, seed: x, "grid": {"x": [1]}} | arguments)


def test_too_many_trials_are_refused_at_once():
    with pytest.raises(LimitError, match="trials in a sweep"):
        sweep(lambda x, y: 0, {"x": range(10**9), "y": range(10**9)})


def test_intervals_are_those_of_scipy_and_missing_values_are_counted_apart(tmp_path):
    table = sweep(draw, GRID, 12, jobs=1)
    summary = summarize(table, confidence=0.9)
    assert summary[["scale", "shape"]].to_numpy().tolist()[:2] == [[1, "a"], [1, "b"]]
    for row, start in zip(summary.itertuples(), range(0, 72, 12), strict=True):
        values = table["value"][start : start + 12]
        assert (row.value_low, row.value_high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(0.9))
        assert (row.positive_low, row.positive_high) == pytest.approx(
            stats.binomtest(int((values > 0).sum()), 12).proportion_ci(0.9, "wilson")
        )
        assert (row.trials, row.failed, row.error, row.error_n) == (12, 0, 0.25, 1)
    table.to_csv(tmp_path / "rows.csv", index=False)
    assert summarize(pd.read_csv(tmp_path / "rows.csv"))["value"].tolist() == pytest.approx(summary["value"])
    assert summarize(table, by="scale")["trials"].tolist() == [36, 36]


@pytest.mark.parametrize(("key", "results"), [("a", ["failed"]), ("trials", ["x"]), ("a", ["x", "x_low"])])
def test_no_column_of_a_summary_takes_the_place_of_another(key, results):
    with pytest.raises(InputError, match=r"two columns '(failed|trials|x_low)'"):
        summarize(sweep(lambda **point: dict.fromkeys(results, 1), {key: [1]}, jobs=1))


def test_text_is_counted_and_any_value_can_be_a_key():
    def trial(hidden, seed):
        return {"verdict": ["fixed-point", "unsettled"][seed % 4 // 3 * len(hidden)], "ok": 6 // seed > 1}

    with pytest.warns(FailedTrialWarning):
        summary = summarize(sweep(trial, {"hidden": [[], [8]]}, 5, jobs=1))
    assert summary["verdict=unsettled"].tolist() == [0, 0.25]
    assert summary[["failed", "ok", "ok_n"]].to_numpy().tolist() == [[1, 0.75, 4]] * 2
