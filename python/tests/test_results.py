"""Results as NumPy, pandas, Arrow and xarray, their statistics, and the event log."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import Command, decay
from numpy.testing import assert_allclose, assert_array_equal

import clotilla
from clotilla import InputError, Sweep

STUDY = """
[parameters]
k = 1
floor = 0.5
gain = 1
[states]
y = 2
[equations]
y = "-gain * k * y"
[solve]
time = [0, 2]
rtol = 1e-9
replicates = 2
precision = "{precision}"
[members]
ID = ["007", "b"]
floor = [0.5, 1]
[sweep]
k = [0.1, 1, 2]
y = {{ linspace = [2, 3], count = 2 }}
[sample]
count = 4
vary = {{ gain = {{ uniform = [1, 2] }} }}
[[events]]
name = "low"
when = "y - floor"
record = ["y"]
[output]
save_at = [0, 1, 2]
values = {{ twice = "2 * y" }}
summaries = {{ area = "integral(y)" }}
[statistics]
at = "saved"
by = "point"
quantiles = [0.1, 0.5]
"""


@pytest.fixture
def study() -> Sweep:
    return Sweep.from_toml(STUDY.format(precision="f64"))


@pytest.mark.filterwarnings("ignore:.*rtol")
@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_tables_are_those_that_the_command_writes(precision: str, tmp_path: Path, command: Command) -> None:
    path = tmp_path / "study.toml"
    path.write_text(STUDY.format(precision=precision).replace("1e-9", "1e-5"))
    files = ["--out=rows.parquet", "--events=log.parquet", "--statistics=table.parquet"]
    summary = json.loads(command("sweep", path, "--json", *files).stdout)
    result = clotilla.run(Sweep.from_path(path))

    for name, table in [("rows", result), ("log", result.events), ("table", result.statistics.table())]:
        written = pq.read_table(tmp_path / f"{name}.parquet")
        assert len(table) == len(written) > 0
        pd.testing.assert_frame_equal(pa.table(table).to_pandas(), written.to_pandas(), rtol=1e-12)
        pd.testing.assert_frame_equal(
            table.to_pandas(), written.to_pandas(), rtol=1e-12, check_dtype=False, check_categorical=False
        )
    assert result["y"].dtype == {"f32": np.float32, "f64": np.float64}[precision]
    assert result.status_counts == summary["status"]
    assert result.statistics["area"] == pytest.approx(summary["statistics"]["end"]["area"])


def test_the_log_has_each_crossing_at_its_time(study: Sweep) -> None:
    log = clotilla.run(study).events
    assert_allclose(log["t"], np.log(log["y_initial"] / log["floor"]) / (log["gain"] * log["k"]), rtol=1e-7)
    with pytest.raises(InputError, match="no event has `record`"):
        clotilla.run(Sweep.from_dict(decay())).events.to_pandas()


def test_xarray_has_a_dimension_for_each_way_that_members_differ(study: Sweep) -> None:
    data = clotilla.run(study).to_xarray()
    assert dict(data.y.sizes) == {"listed": 2, "k": 3, "y_initial": 2, "draw": 4, "replicate": 2, "t": 3}
    assert data.area.dims == data.member.dims == data.status.dims == data.y.dims[:-1]
    assert (data.ID.dims, data.floor.dims, data.gain.dims) == (("listed",), ("listed",), ("listed", "draw"))
    exact = data.y_initial * np.exp(-data.gain * data.k * data.t)
    assert abs(data.y / exact - 1).max() < 1e-5
    assert data.twice.sel(k=2, y_initial=3, t=0).max() == 6

    part = clotilla.run(study[5:9]).to_xarray()
    assert (dict(part.y.sizes), part.member.values.tolist()) == ({"member": 4, "t": 3}, [5, 6, 7, 8])
    assert clotilla.run(study[:0]).to_xarray().y.shape == (0, 3)
    assert_allclose(clotilla.run(Sweep.from_dict(decay())).to_xarray().y.item(), 2 / np.e)


def test_chunks_and_slices_join_into_the_whole() -> None:
    keys = decay(sweep={"k": {"linspace": [0, 1], "count": 200_001}}, output={"save_at": [0, 0.005, 0.01]})
    sweep = Sweep.from_dict(keys | {"solve": {"time": [0, 0.01], "dt": 0.01}})
    whole = clotilla.run(sweep)
    assert_allclose(whole["y"].reshape(-1, 3), 2 * np.exp(-np.outer(np.linspace(0, 1, 200_001), sweep.saved_times)))
    assert_array_equal(whole["member"], np.arange(600_003) // 3)

    chunks = list(clotilla.stream(sweep))
    assert len(chunks) > 1
    assert_array_equal(np.concatenate([chunk["y"] for chunk in chunks]), whole["y"])
    assert [chunk.members.start for chunk in chunks] == [0, *(chunk.members.stop for chunk in chunks[:-1])]

    first = clotilla.run(sweep[:1000])
    pd.testing.assert_frame_equal(clotilla.run(sweep[10:][5:-3][:7]).to_pandas(), first.to_pandas()[45:66])
    assert pa.table(clotilla.stream(sweep[:1000])).equals(first.to_arrow())


def test_statistics_are_numpys_and_merge() -> None:
    sample = {"count": 1001, "vary": {"k": {"uniform": [0, 3]}}}
    sweep = Sweep.from_dict(decay(sample=sample, statistics={"quantiles": [0.05, 0.5]}))
    y = clotilla.run(sweep)["y"]
    halves = [pickle.loads(pickle.dumps(clotilla.reduce(part))) for part in (sweep[:300], sweep[300:])]
    for statistics in [clotilla.reduce(sweep), halves[1].merge(halves[0])]:
        found = statistics["y"]
        assert (statistics.member_count, found["max_member"]) == (1001, y.argmax())
        assert_allclose([found["mean"], found["variance"]], [y.mean(), y.var(ddof=1)], rtol=1e-12)
        assert_allclose(found["quantiles"], np.quantile(y, [0.05, 0.5]), rtol=1e-14)


def test_results_outlive_their_scheduler_and_pickle(study: Sweep) -> None:
    with clotilla.Scheduler(devices="host", threads=1) as scheduler:
        result = scheduler.run(study)
    with pytest.raises(clotilla.Error, match="shut down"):
        scheduler.run(study)
    del scheduler
    expected, copy = clotilla.run(study), pickle.loads(pickle.dumps(result))
    for same in (result, copy):
        assert same.to_xarray().identical(expected.to_xarray())
        assert same.events.to_arrow().equals(expected.events.to_arrow())
        assert same.statistics["y"] == pytest.approx(expected.statistics["y"])
        assert same.report["shares"][0]["units"] == len(study)


def test_a_frame_shares_no_memory_with_its_result() -> None:
    result = clotilla.run(Sweep.from_dict(decay()))
    before, frame = result["y"].copy(), result.to_pandas()
    frame.loc[0, "y"] = 9
    assert_array_equal(result["y"], before)
    with pytest.raises(KeyError, match="did you mean `status`"):
        result["stats"]


def test_failed_members_are_not_passed_over_in_silence() -> None:
    sweep = Sweep.from_dict(decay(equations={"y": "k * y^2"}, sweep={"k": [0.1, 5]}))
    for use in [lambda: clotilla.run(sweep)["y"], lambda: clotilla.reduce(sweep)]:
        with pytest.warns(RuntimeWarning, match="1 of 2 members failed") as caught:
            use()
        assert [warning.filename for warning in caught] == [__file__]
    result = clotilla.run(sweep)
    assert result.success.tolist() == [True, False]
    assert_allclose(result["y"][0], 2.5)
