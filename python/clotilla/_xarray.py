"""Rows of results as arrays with named dimensions."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._sweep import Sweep
from ._table import Text

if TYPE_CHECKING:
    import xarray


def _unused(name: str, sweep: Sweep) -> str:
    while name in sweep._columns:
        name += "_"
    return name


def _dimensions(sweep: Sweep, members: range) -> tuple[dict[str, int], dict[str, list[str]]]:
    """Each dimension's size, the slowest first, and the dimensions of each column that tells members apart."""
    varied = sweep.columns[1 : sweep.columns.index("t")]
    labels = [name for name, (_, kind) in sweep._columns.items() if kind == "label"]
    if len(members) != sweep._schema["member_count"]:
        return {"member": len(members)}, {name: ["member"] for name in ["member", *varied, *labels]}

    keys, unplaced = sweep.to_dict(), iter(varied)
    sizes, coordinates = {}, {}
    listed = [_unused("listed", sweep)] if keys.get("members") else []
    if listed:
        sizes[listed[0]] = len(next(iter(keys["members"].values())))
        coordinates = {next(unplaced): listed for _ in range(len(keys["members"]) - len(labels))}
    for axis, name in zip(keys.get("sweep", {}).values(), unplaced, strict=False):
        sizes[name], coordinates[name] = len(axis["values"]) if "values" in axis else int(axis["count"]), [name]
    replicates = keys["solve"].get("replicates")
    if "sample" in keys:
        draw = _unused("draw", sweep)
        sizes[draw] = len(members) // max(1, math.prod(sizes.values()) * (replicates or 1))
        coordinates |= {next(unplaced): [*listed, draw] for _ in keys["sample"].get("vary", {})}
    if replicates:
        sizes["replicate"], coordinates["replicate"] = replicates, ["replicate"]
    return sizes, coordinates | dict.fromkeys(labels, listed) | {"member": list(sizes)}


def to_dataset(sweep: Sweep, members: range, read: Callable[[str], NDArray[Any] | Text]) -> "xarray.Dataset":
    import xarray

    sizes, coordinates = _dimensions(sweep, members)
    of_members, over_time = list(sizes), {*sweep._schema["states"], *sweep._schema["values"]}
    if len(sweep.saved_times):
        sizes["t"], coordinates["t"] = len(sweep.saved_times), ["t"]

    def variable(name: str) -> tuple[list[str], NDArray[Any]]:
        column = read(name)
        values = (column.to_numpy() if isinstance(column, Text) else column).reshape(list(sizes.values()))
        dimensions = coordinates.get(name, list(sizes) if name in over_time else of_members)
        if len(dimensions) == len(sizes):
            return dimensions, values
        if name == "t" and not members:
            return dimensions, sweep.saved_times
        # Along the other dimensions, the column only repeats.
        return dimensions, values[(*(slice(None) if it in dimensions else 0 for it in sizes), ...)].copy()

    variables = {name: variable(name) for name in sweep.columns}
    return xarray.Dataset(
        {name: it for name, it in variables.items() if name not in coordinates},
        {name: it for name, it in variables.items() if name in coordinates},
    )
