import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from fractions import Fraction
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from PIL import Image
from scipy import stats

import neurosim as ns
from neurosim import InputError, LimitError, summarize, sweep
from neurosim.lab.sweeps.sweep import FailedTrialWarning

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
    again = sweep(draw, GRID, 40, store=tmp_path, resume=True)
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
        table = sweep(needs_a_folder, {"x": range(4)}, jobs=1, store=tmp_path, resume=True)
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
        table = sweep(names["trial"], {"x": [1]}, jobs=1, store=tmp_path, resume=True)
        assert table["value"][0] == names["trial"](1)
        return table.attrs["resumed"]

    assert [run(CELL), run(CELL.replace(old, new)), run("\n# a comment\n" + CELL)] == [0, 0, 1]


def test_a_study_may_refer_to_a_large_tangle_of_objects(tmp_path):
    def run(last):
        nodes = [[] for _ in range(3000)]
        for place, node in enumerate(nodes):
            node += [nodes[place - 1], nodes[place - 2], last if place == 1500 else 0]
        return sweep(lambda: len(nodes), {}, jobs=1, store=tmp_path, resume=True).attrs["resumed"]

    assert [run(0), run(1), run(0)] == [0, 0, 1]


def write_inputs(value):
    """Everything that the readers below read, in the working folder."""
    Path("table.csv").write_text(f"a,b\n{value},0\n")
    Path("word.bin").write_bytes(bytes([value]))
    Path("images").mkdir(exist_ok=True)
    for number in range(value):
        Image.new("L", (2, 2)).save(f"images/{number}.png")
    Path(f"flag{value}").touch()
    cached_word.cache_clear()
    cached_word()


@functools.cache
def cached_word():
    return Path("word.bin").read_bytes()[0]


READERS = {
    "table": lambda: ns.read_dataset("table.csv").X.sum(),
    "folder of images": lambda: len(ns.read_dataset("images").X),
    "cached loader": lambda: cached_word(),
    "memmap": lambda: np.memmap("word.bin", "u1")[0],
    "existence": lambda: 4 if Path("flag4").exists() else 2,
}


@pytest.mark.parametrize("place", ["same folder", "copied project", "other working folder"])
@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_no_row_is_reused_unless_that_is_asked_for(tmp_path, monkeypatch, reader, place):
    (tmp_path / "first").mkdir()
    monkeypatch.chdir(tmp_path / "first")
    store = tmp_path / "rows" if place == "other working folder" else "rows"
    write_inputs(2)
    assert sweep(reader, {}, jobs=1, store=store)["value"].tolist() == [2]
    if place != "same folder":
        monkeypatch.chdir(shutil.copytree(tmp_path / "first", tmp_path / "second"))
    write_inputs(4)
    table = sweep(reader, {}, jobs=1, store=store)
    assert (table["value"].tolist(), table.attrs["resumed"]) == ([4], 0)


def test_starting_afresh_keeps_the_old_rows_and_never_mixes_them_with_new_ones(tmp_path):
    def trial(x):
        if (tmp_path / f"stop{x}").exists():
            (tmp_path / f"stop{x}").unlink()
            raise KeyboardInterrupt
        return int((tmp_path / "gain").read_text())

    def run(gain, **options):
        (tmp_path / "gain").write_text(str(gain))
        return sweep(trial, {"x": range(4)}, jobs=1, store=tmp_path / "rows", **options)["value"].tolist()

    (tmp_path / "stop3").touch()
    with pytest.raises(KeyboardInterrupt):
        run(1)
    (first,) = (tmp_path / "rows").iterdir()
    kept = first.read_bytes()
    (tmp_path / "stop1").touch()
    with pytest.warns(UserWarning, match=f"finished 3 of these 4.*{first.name}"), pytest.raises(KeyboardInterrupt):
        run(2)
    assert run(3, resume=True) == [2, 3, 3, 3]
    assert first.read_bytes() == kept
    assert run(4, resume=first) == [1, 1, 1, 4]


def test_a_sweep_inside_a_trial_stays_in_that_trials_process():
    def trial():
        return ns.sweep(lambda: os.getpid(), {})["value"][0] == os.getpid()

    assert sweep(trial, {}, jobs=2)["value"].tolist() == [True]


def test_a_worker_brings_nothing_stale_from_an_earlier_sweep(tmp_path, monkeypatch):
    (tmp_path / "loaders.py").write_text("import functools\n@functools.cache\ndef gain(): return open('gain').read()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)

    def trial(x):
        return import_module("loaders").gain()

    for gain in "12":
        Path("gain").write_text(gain)
        assert set(sweep(trial, {"x": range(8)}, jobs=2)["value"]) == {gain}


def test_workers_are_used_again_until_the_working_folder_changes(tmp_path, monkeypatch):
    def place(x):
        return {"process": os.getpid(), "folder": str(Path.cwd())}

    tables = [sweep(place, {"x": range(4)}, jobs=2) for _ in range(3)]
    assert len(set(pd.concat(tables)["process"])) <= 2
    monkeypatch.chdir(tmp_path)
    assert set(sweep(place, {"x": range(4)}, jobs=2)["folder"]) == {str(tmp_path)}


@pytest.mark.parametrize("line", ["from kit import gains", "from . import gains"])
def test_a_module_that_a_trial_imports_for_itself_is_part_of_the_study(tmp_path, monkeypatch, line):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "__init__.py").write_text(f"def trial():\n    {line}\n    return gains.GAIN\n")
    monkeypatch.syspath_prepend(tmp_path)

    def run(gain):
        (tmp_path / "kit" / "gains.py").write_text(f"GAIN = {gain}")
        with patch.dict(sys.modules):
            return sweep(import_module("kit").trial, {}, jobs=1, store=tmp_path, resume=True)["value"][0]

    assert [run(1), run(22)] == [1, 22]


SCRIPT = """
import os, sys, time
import neurosim as ns
import helper
helper.GAIN = 3
NAMES = {"a", "b", "c"}
def trial(x, seed):
    while x >= 5 and os.path.exists("hold"):
        open(f"held-{os.getpid()}", "w").close()
        time.sleep(0.05)
    return helper.scaled(x) + len(NAMES)
table = ns.sweep(trial, {"x": range(8)}, jobs=2, store="rows", resume=True)
print(table.attrs["resumed"], *table["value"])
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.full
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_script_leaves_no_worker_and_resumes(tmp_path, how, ctrl_c):
    import psutil

    (tmp_path / "study.py").write_text(SCRIPT)
    (tmp_path / "helper.py").write_text("GAIN = 1\ndef scaled(x): return GAIN * x\n")
    (tmp_path / "hold").touch()
    command = [sys.executable, "study.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "1"}) as first:
        wait_until(lambda: len(list(tmp_path.glob("held-*"))) == 2)
        (journal,) = (tmp_path / "rows").iterdir()
        # A worker can start its next trial before the row of its last one is saved.
        wait_until(lambda: journal.read_text().count('"trial":') == 5)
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


def local_cluster(folder, **options):
    from distributed import LocalCluster

    return LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=folder,
        **options,
    )


def crashing_trial(folder):
    def trial(x):
        time.sleep(0.05)  # so that others are under way beside it
        if x == 5:
            (folder / f"killed-{os.getpid()}").touch()
            os._exit(3)
        return x

    return trial


@pytest.mark.full
@pytest.mark.parametrize("threads", [1, 3])
def test_a_trial_that_crashes_on_dask_kills_two_workers_and_fails_alone(tmp_path, threads):
    with local_cluster(tmp_path, n_workers=2, threads_per_worker=threads) as cluster:
        with pytest.warns(FailedTrialWarning, match="1 of 20 trials failed.*died twice"):
            table = sweep(crashing_trial(tmp_path), {"x": range(20)}, cluster=cluster.scheduler_address)
    assert len(list(tmp_path.glob("killed-*"))) == 2
    assert table["value"].dropna().tolist() == [x for x in range(20) if x != 5]


@pytest.mark.full
@pytest.mark.parametrize(("count", "reason"), [(1, "no worker was left"), (2, "died twice")])
def test_a_sweep_ends_when_a_crash_has_taken_the_last_worker(tmp_path, monkeypatch, count, reason):
    monkeypatch.setattr("neurosim.lab.sweeps.cluster._REPLACEMENT_SECONDS", 1)
    with local_cluster(tmp_path, n_workers=0) as cluster, ExitStack() as stack:
        options = ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *options]
        for _ in range(count):
            worker = stack.enter_context(subprocess.Popen([*command, "--dashboard-address", "127.0.0.1:0"]))
            stack.callback(worker.kill)
        cluster.wait_for_workers(count, timeout=120)
        with pytest.warns(FailedTrialWarning):
            table = sweep(crashing_trial(tmp_path), {"x": range(8)}, cluster=cluster.scheduler_address)
    assert table["value"][0] == 0
    assert reason in table["failure"][5]


@pytest.mark.full
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_table(tmp_path):
    def trial(scale, shape, seed):
        if (shape, seed) == ("b", 3) and (tmp_path / "armed").exists():
            (tmp_path / "armed").rename(tmp_path / f"killed-{os.getpid()}")
            os.kill(os.getpid(), signal.SIGKILL)
        return draw(scale, shape, seed)

    expected = sweep(trial, GRID, 6, jobs=1)
    (tmp_path / "armed").touch()
    with local_cluster(tmp_path, n_workers=2, threads_per_worker=1) as cluster:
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
        ({"resume": True}, "give store="),
        ({"store": "none", "resume": __file__}, "no file of this study"),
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
