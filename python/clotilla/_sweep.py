"""A sweep: a model, its members, and what to keep of their solutions."""

import codecs
import copy
import functools
import json
import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._inputs import NUMERIC_KINDS, columns_of, contiguous, frame_columns, simplify, to_csv
from ._native import InputError
from ._table import suggestion
from ._waiting import block
from ._warnings import warn

Path: TypeAlias = str | os.PathLike[str]

# The sections that are one table, whose columns make sense only together.
TABLE_SECTIONS = ("members", "dose_records")
VALUE_SECTIONS = ("constants", "parameters", "states", "discrete")
# A list of more members than this is worth reading the model without them first, so as to copy them whole.
LONG_LIST = 4096


class Sweep:
    """One system of differential equations, to be solved for many members.

    A sweep is checked when it is made, and never changes. It pickles, with the contents of the files that it named.
    `sweep[a:b]` has only those members, which keep their numbers and their values.
    """

    def __init__(self, native: _native.Sweep) -> None:
        """Use `from_path`, `from_dict`, `from_toml` or `from_sbml`."""
        if not isinstance(native, _native.Sweep):
            raise TypeError("make a Sweep with Sweep.from_path, from_dict, from_toml or from_sbml")
        self._native, self._schema = native, native.describe()
        self._members = range(self._schema["member_count"])
        self._columns = {name: (index, kind) for index, (name, kind) in enumerate(self._schema["columns"])}
        self._labels: dict[int, NDArray[Any]] = {}

    @classmethod
    def from_path(cls, path: Path, *, members: Any = None, doses: Any = None) -> Self:
        """Reads a sweep file, and the files that it names.

        `members` and `doses` are the command's `--members` and `--doses`. Each is the path of a CSV file, or a data
        frame or a dict of columns, which is read as that file would be.
        """
        return cls._complete(block(_native.Sweep.from_path(path)), members, doses)

    @classmethod
    def from_toml(cls, text: str, *, members: Any = None, doses: Any = None) -> Self:
        """Reads the text of a sweep file, which may name no other file. `members` and `doses` are `from_path`'s."""
        return cls._complete(block(_native.Sweep.from_toml(text)), members, doses)

    @classmethod
    def from_dict(cls, keys: Mapping[str, Any], *, members: Any = None, doses: Any = None) -> Self:
        """Takes the keys of a sweep file, which may name no other file. `members` and `doses` are `from_path`'s.

        An array may stand for any list, and a SymPy expression for any formula. A data frame may stand for `members`,
        `dose_records`, `doses` (in NONMEM's columns), `data` or a table of two columns.
        """
        if not isinstance(keys, Mapping):
            raise InputError(f"expected a dict with the keys of a sweep file, found {type(keys).__name__}")
        keys = _with_frames_as_sections(keys)
        if doses is None and frame_columns(keys.get("doses")) is not None:
            doses = keys.pop("doses")
        native = _read_with_long_list(keys) or block(_native.Sweep.from_keys(keys, simplify))
        return cls._complete(native, members, doses)

    @classmethod
    def from_sbml(cls, source: Path, time: Sequence[float], **sections: Any) -> Self:
        """An SBML model over a span of time, as under a sweep file's key `model`. `source` is its path or its text.

        The other arguments are sections, as in `from_dict`: `parameters` and `states` override the model's values, and
        the rest add to it. A model with submodels in other files needs a sweep file and `from_path`.
        """
        keys = sections | {"solve": {"time": time, **sections.get("solve", {})}}
        if isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith("<"):
            return cls.from_dict(keys | {"model": {"sbml": source}})
        try:
            contents = pathlib.Path(source).read_bytes()
            encoding = "utf-16" if contents.startswith((codecs.BOM_LE, codecs.BOM_BE)) else "utf-8-sig"
            return cls.from_dict(keys | {"model": {"sbml": contents.decode(encoding, errors="replace")}})
        except (OSError, InputError) as error:
            mistake = error
        # If the file is at fault, this message has its name and line.
        block(_native.Sweep.check_sbml(source))
        raise mistake

    @classmethod
    def _complete(cls, native: _native.Sweep, members: Any, doses: Any) -> Self:
        if isinstance(members, str | os.PathLike):
            native = block(native.with_members(members))
        elif members is not None:
            columns = columns_of(members, "members")
            native = _with_inputs(native, columns) or block(native.with_members(to_csv(columns)))
        if doses is not None:
            file = doses if isinstance(doses, str | os.PathLike) else to_csv(columns_of(doses, "doses"))
            native = block(native.with_doses(file))
        sweep = cls(native)
        for warning in sweep._schema["warnings"]:
            warn(warning)
        return sweep

    def to_dict(self) -> dict[str, Any]:
        """The keys of the whole sweep, as `from_dict` takes them. What came from other files is written out."""
        text, listed = block(self._native.serialize())
        keys: dict[str, Any] = json.loads(text)
        keys.pop("key_order", None)
        if listed:
            keys["members"] = keys.get("members", {}) | dict(listed)
        return keys

    def replace(self, **sections: Any) -> Self:
        """The whole sweep with other values for some keys, as in `sweep.replace(solve={"rtol": 1e-9}, sample=None)`.

        A dict changes only the entries of its section that it has, and None removes a section or an entry. A list,
        `members` and `dose_records` are replaced whole. Values are only for names that the model has, since any other
        is likely a slip.
        """
        keys = self.to_dict()
        for name, section in _with_frames_as_sections(sections).items():
            if name in VALUE_SECTIONS and isinstance(section, Mapping):
                _set_values(keys, name, section)
                continue
            if isinstance(section, Mapping) and isinstance(keys.get(name), dict) and name not in TABLE_SECTIONS:
                merged = keys[name] | {str(key): value for key, value in section.items()}
                section = {key: value for key, value in merged.items() if value is not None}
            keys[name] = section
        return self.from_dict({name: section for name, section in keys.items() if section is not None})

    @property
    def members(self) -> range:
        """The numbers of its members."""
        return self._members

    @property
    def columns(self) -> list[str]:
        """The columns of its results, as a CSV file has them."""
        return list(self._columns)

    @property
    def saved_times(self) -> NDArray[np.float64]:
        """The times of each member's rows. It is empty if only the end is kept."""
        return np.array(self._schema["saved_times"])

    @property
    def _rows_per_member(self) -> int:
        return max(1, len(self._schema["saved_times"]))

    def _labels_of(self, column: int) -> NDArray[Any]:
        """Each listed member's text. Slices share it."""
        if column not in self._labels:
            self._labels[column] = np.array(self._native.labels(column), dtype=object)
        return self._labels[column]

    @functools.cached_property
    def _serialized(self) -> tuple[str, list[tuple[str, NDArray[Any]]]]:
        return block(self._native.serialize())  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, members: slice) -> Self:
        if not isinstance(members, slice) or members.step not in (None, 1):
            raise InputError("a sweep takes a slice of consecutive members, such as sweep[10:20]")
        part, chosen = object.__new__(type(self)), self._members[members]
        part.__dict__ = copy.copy(self.__dict__)
        part._members = range(chosen.start, chosen.start + len(chosen))
        part._native = self._native.with_range(part._members.start, part._members.stop)
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (*self._serialized, self._members)

    def __repr__(self) -> str:
        return f"<clotilla.Sweep: {len(self):,} members, {len(self._columns):,} columns>"


def _unpickle(text: str, listed: list[tuple[str, NDArray[Any]]], members: range) -> Sweep:
    native = block(_native.Sweep.from_json(text))
    if listed:
        native = block(native.with_listed([(name, contiguous(values)) for name, values in listed]))
    return Sweep(native)[members.start : members.stop]


def _set_values(keys: dict[str, Any], section: str, values: Mapping[Any, Any]) -> None:
    """Puts each value in the section that has its name, or among the overrides if it is an array's element."""
    for key, value in values.items():
        name = str(key)
        owner = next((it for it in VALUE_SECTIONS if name in keys.get(it, {})), "overrides" if "[" in name else None)
        if owner is None:
            known = [known for it in VALUE_SECTIONS for known in keys.get(it, {})]
            raise InputError(f"{section}.{name}: the model has no `{name}`{suggestion(name, known)}")
        keys.setdefault(owner, {})[name] = value
        if owner != "overrides":
            overrides = keys.get("overrides", {}).items()
            keys["overrides"] = {element: it for element, it in overrides if not element.startswith(f"{name}[")}


def _with_frames_as_sections(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `keys` in which frames that stand for `data` or a table have the form of those sections."""

    def table(value: Any) -> Any:
        columns = frame_columns(value)
        if columns is None and isinstance(value, np.ndarray) and value.ndim == 2 and value.shape[1] == 2:
            return {"x": value[:, 0], "y": value[:, 1]}
        if columns is not None and len(columns) == 2 and set(columns) != {"x", "y"}:
            return dict(zip("xy", columns.values(), strict=True))
        return value

    keys = dict(keys)
    if frame_columns(keys.get("data")) is not None:
        keys["data"] = {"columns": keys["data"]}
    if isinstance(keys.get("tables"), Mapping):
        keys["tables"] = {name: table(value) for name, value in keys["tables"].items()}
    return keys


def _with_inputs(native: _native.Sweep, columns: Mapping[str, NDArray[Any]]) -> _native.Sweep | None:
    """The sweep with these members, if they are only numbers for its parameters and states.

    They are then copied whole, and not read cell by cell.
    """
    is_plain = all(column.dtype.kind in NUMERIC_KINDS for column in columns.values())
    if not (columns and is_plain and columns.keys() <= set(native.inputs())):
        return None
    listed: _native.Sweep = block(native.with_listed([(name, contiguous(it)) for name, it in columns.items()]))
    return listed


def _read_with_long_list(keys: dict[str, Any]) -> _native.Sweep | None:
    """The sweep, if `_with_inputs` can take its members. Any mistake is left for the ordinary reading to report."""
    members = keys.get("members")
    found = members if isinstance(members, Mapping) else frame_columns(members)
    if not found or not all(hasattr(column, "shape") and np.size(column) > LONG_LIST for column in found.values()):
        return None
    try:
        rest = {name: section for name, section in keys.items() if name != "members"}
        return _with_inputs(block(_native.Sweep.from_keys(rest, simplify)), columns_of(found, "members"))
    except InputError:
        return None
