"""Making sweeps from files, dicts, arrays and data frames."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import Command, decay
from numpy.testing import assert_allclose, assert_array_equal

import clotilla
from clotilla import InputError, Sweep

DECAY = '[parameters]\nk = 1\n[states]\ny = 2\n[equations]\ny = "-k * y"\n[solve]\ntime = [0, 1]\nrtol = 1e-9\n'


def read_only(array: Any) -> Any:
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array: Any) -> Any:
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


FORMS: dict[str, Callable[[Any], Any]] = {
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "by column": np.asfortranarray,
    "read-only": read_only,
    "unaligned": unaligned,
    "integer": lambda array: array.astype(np.int32),
    "big-endian": lambda array: array.astype(">f8"),
    "big-endian integer": lambda array: array.astype(">u2"),
    "swapped twice": lambda array: array.astype(np.dtype(">f8").newbyteorder()),
    "long double": lambda array: array.astype(np.longdouble),
    "objects": lambda array: array.astype(object),
    "masked": np.ma.masked_invalid,
    "list": lambda array: array.tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_rows(form: str) -> None:
    def solve(change: Callable[[Any], Any]) -> Any:
        keys = {
            "parameters": {"k": 1, "gain": 1, "a": change(np.array([[1.0, 2], [3, 4]]))},
            "states": {"y": 2},
            "tables": {"u": {"x": change(np.array([0.0, 1, 3])), "y": change(np.array([5.0, 0, 2]))}},
            "equations": {"y": "gain * u(t) - k * y * a[0, 1] / a[1, 0]"},
            "solve": {"time": change(np.array([0.0, 3]))},
            "members": {"k": change(np.array([1.0, 2, 5]))},
            "sweep": {"gain": change(np.array([1.0, 7]))},
            "output": {"save_at": change(np.array([1.0, 2]))},
        }
        return clotilla.run(Sweep.from_dict(keys)).to_pandas()

    pd.testing.assert_frame_equal(solve(FORMS[form]), solve(lambda array: array), check_exact=True)


@pytest.mark.parametrize("form", FORMS)
def test_a_long_list_is_the_same_however_it_is_given(form: str) -> None:
    k = np.arange(5000.0) % 7
    expected = clotilla.run(Sweep.from_dict(decay(members={"k": k[-9:].tolist()})))["y"]
    assert_allclose(expected, 2 * np.exp(-k[-9:]), rtol=1e-7)
    members = {"k": FORMS[form](k)}
    for sweep in [Sweep.from_dict(decay(members=members)), Sweep.from_dict(decay(), members=members)]:
        assert_array_equal(sweep.to_dict()["members"]["k"], k)
        assert_array_equal(clotilla.run(sweep[-9:])["y"], expected)


FRAMES: dict[str, Callable[[Any], Any]] = {
    "pandas": lambda frame: frame,
    "indexed": lambda frame: frame.set_index("ID"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "categorical": lambda frame: frame.astype({"note": "category"}),
    "arrow": lambda frame: pa.Table.from_pandas(frame),
    "structured": lambda frame: frame.to_records(index=False),
    "dict": lambda frame: {name: column.to_numpy() for name, column in frame.items()},
}


@pytest.mark.parametrize("form", FRAMES)
def test_members_and_doses_may_be_data_frames(form: str) -> None:
    members = pd.DataFrame({"ID": [7, 12], "k": [0.1 + 0.2, 1.0], "note": ['fasted, "day 2"', None]})
    doses = pd.DataFrame({"ID": [7.0, 12, 12], "TIME": [0.5, 0, 0.25], "AMT": [10, 3, 4], "CMT": "y", "DV": np.nan})
    exact = [2 * np.exp(-0.3) + 10 * np.exp(-0.15), 5 * np.exp(-1) + 4 * np.exp(-0.75)]
    members = FRAMES[form](members)
    for sweep in [
        Sweep.from_toml(DECAY, members=members, doses=doses),
        Sweep.from_dict(decay(members=members, doses=doses)),
        Sweep.from_dict(decay(members=members, dose_records=doses.drop(columns="DV"))),
    ]:
        result = clotilla.run(sweep)
        assert_allclose(result["y"], exact, rtol=1e-7)
        assert result["k"].tolist() == [0.1 + 0.2, 1]
        assert (result["ID"].tolist(), result["note"].tolist()) == (["7", "12"], ['fasted, "day 2"', ""])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"minutes": [0, 1], "flow": [0, 4]}),
        pd.DataFrame({"y": [0, 4], "x": [0, 1]}),
        np.array([[0, 0], [1, 4]]),
        {"x": pd.Series([0, 1]), "y": pd.Series([0, 4])},
    ],
)
def test_a_table_may_be_a_frame_or_two_columns(table: Any) -> None:
    sweep = Sweep.from_dict(decay(tables={"u": table}, equations={"y": "u(t)"}))
    assert_allclose(clotilla.run(sweep)["y"], [4])


def test_a_section_may_be_a_row_of_a_frame() -> None:
    sweep = Sweep.from_dict(decay(parameters=pd.DataFrame({"k": [1, 3]}).iloc[1]))
    assert_allclose(clotilla.run(sweep)["y"], [2 * np.exp(-3)])


def test_a_pickle_holds_the_named_files_and_the_slice(tmp_path: Path) -> None:
    files = {
        "sweep.toml": DECAY.replace("-k * y", "k * u(t)") + '[tables]\nu = { file = "u.csv", x = "t", y = "u" }',
        "u.csv": "t,u\n0,0\n1,4\n",
        "members.csv": "k;ID\n1;a\n2;b\n0,5;c\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    pickled = pickle.dumps(Sweep.from_path(tmp_path / "sweep.toml", members=tmp_path / "members.csv")[1:])
    for name in files:
        (tmp_path / name).unlink()
    result = clotilla.run(pickle.loads(pickled))
    assert (result["member"].tolist(), result["ID"].tolist()) == ([1, 2], ["b", "c"])
    assert_allclose(result["y"], [6, 3])


def test_a_sweep_keeps_its_own_copy_of_arrays() -> None:
    k = np.linspace(0, 1, 5000)
    sweep = Sweep.from_dict(decay(members={"k": k}))
    expected, k[:] = k.copy(), 9
    for same in [sweep, pickle.loads(pickle.dumps(sweep)), Sweep.from_dict(sweep.to_dict())]:
        assert_array_equal(clotilla.run(same)["k"], expected)


def test_replace_changes_only_what_it_is_given() -> None:
    sweep = Sweep.from_dict(decay(sweep={"k": [1, 2], "y": [1, 10]}))
    changed = sweep.replace(solve={"time": [0, 2]}, sweep={"y": None})
    assert_allclose(clotilla.run(changed)["y"], 2 * np.exp([-2, -4]), rtol=1e-8)
    assert (len(sweep), len(changed), len(sweep.replace(sweep=None))) == (4, 2, 1)
    with pytest.raises(InputError, match="parameters.kk: the model has no `kk`; did you mean `k`"):
        sweep.replace(parameters={"kk": 2})

    arrays = Sweep.from_dict(decay(parameters={"k": [1, 2]}, equations={"y": "k[0] + k[1]"}))
    element = arrays.replace(parameters={"k[1]": 5})
    assert_allclose(clotilla.run(element)["y"], [8])
    assert_allclose(clotilla.run(element.replace(parameters={"k": np.zeros(2)}))["y"], [2])


@pytest.mark.parametrize(
    ("text", "members"),
    [
        (DECAY.replace("rtol", "reltol"), None),
        (DECAY.replace("-k * y", "-kk * y"), None),
        (DECAY + "[output\n", None),
        (DECAY, "k\n1\nfast\n"),
        (None, None),
    ],
)
def test_bad_files_have_the_commands_message(
    text: str | None, members: str | None, tmp_path: Path, command: Command
) -> None:
    path, members_path = tmp_path / "bad.toml", tmp_path / "members.csv" if members else None
    if text:
        path.write_text(text)
    if members_path:
        members_path.write_text(members or "")
    with pytest.raises(InputError) as error:
        Sweep.from_path(path, members=members_path)
    ended = command("sweep", path, *(["--members", members_path] if members else []))
    assert (ended.returncode, ended.stderr) == (2, f"error: {error.value}\n")
    assert isinstance(pickle.loads(pickle.dumps(error.value)), ValueError)


def circular() -> list[Any]:
    values: list[Any] = []
    values.append(values)
    return values


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"solve": {"reltol": 1e-3}}, "solve.reltol: unknown key.*did you mean `rtol`"),
        ({"members": {"kk": np.ones(5000)}}, "members.kk: .*`k`"),
        ({"members": {"k": np.ones(5000), "y": np.ones(5001)}}, "5000|5001"),
        ({"members": {"k": np.ones(2) * 1j}}, "members.k: .*complex"),
        ({"members": {"k": np.ones((2, 2))}}, r"members.k\[0\]: .*a list"),
        ({"members": pd.DataFrame([[1, 2]], columns=["k", "k"])}, "the same name"),
        ({"members": {"k": [10**400]}}, "members.k: the number is too large"),
        ({"members": {"k": circular()}}, "members.k: .*contain themselves"),
        ({"members": {3: [1]}}, "members: the key 3 is not a name"),
        ({"equations": {"y": lambda y: -y}}, "equations.y: .*found function"),
        ({"equations": {"y": "\ud800"}}, "equations.y: the text is not Unicode"),
        ({"parameters": {"k": {1, 2}}}, "parameters.k: .*found set"),
        ({"parameters": {"k": memoryview(b"ab")}}, "parameters|`k`"),
        ({"tables": {"u": {"file": Path("u.csv"), "x": "t", "y": "u"}}}, "only a sweep that is read by its path"),
    ],
)
def test_bad_keys_are_named(sections: dict[str, Any], message: str) -> None:
    with pytest.raises(InputError, match=message):
        Sweep.from_dict(decay(**sections))


def test_bad_settings_are_named() -> None:
    sweep = Sweep.from_dict(decay())
    for attempt, message in [
        (lambda: clotilla.Scheduler({"limit": {}}), "did you mean `limits`"),
        (lambda: clotilla.Scheduler("no-such.toml"), "cannot read no-such.toml"),
        (lambda: clotilla.Scheduler(threads=0), "threads"),
        (lambda: clotilla.run(sweep, device="gpu:7"), "no device can run this task"),
        (lambda: clotilla.run(sweep, priority="urgent"), "unknown priority"),
        (lambda: clotilla.run(sweep, timeout=-1), "timeout"),
        (lambda: sweep[::2], "consecutive"),
        (lambda: Sweep.from_toml(DECAY, members=np.ones(3)), "members: expected a path, a data frame"),
        (lambda: Sweep.from_toml(DECAY, members={"k": [1, np.nan], "ID": ["a", "b"]}), "`k` is empty"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()
