"""Checks that pyarrow reads a Parquet file and a run directory, with the values of the CSV.

Usage: check_pyarrow.py PATH-TO-CLOTILLA
"""

import csv
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet

# A ball that stops at the floor, so that there are absent values, and columns of every type.
SWEEP = """\
parameters.g = 9.81
states = { h = 1, v = 0 }
equations = { h = "v", v = "-g" }
solve = { time = [0, 1], rtol = 1e-5, precision = "PRECISION" }
sweep = { g = { linspace = [1, 10], count = 401 }, h = { values = [1, nan, 3] } }
events = [{ name = "floor", when = "h", stop = true }]
output = { save_at = [0, 0.5, 1], summaries = { fastest = "min(v)" } }
"""


def parse(cell: str, kind: str) -> object:
    """The value of a CSV cell in a column of this Arrow type."""
    if cell == "":
        return None
    if kind == "float":
        return struct.unpack("f", struct.pack("f", float(cell)))[0]
    return {"int64": int, "double": float, "string": str}[kind](cell)


def check(clotilla: Path, folder: Path, precision: str, real: str) -> None:
    sweep = SWEEP.replace("PRECISION", precision)
    (folder / "sweep.toml").write_text(sweep)
    for out in ["rows.csv", "rows.parquet", "run"]:
        command = [str(clotilla), "sweep", "sweep.toml", "--device", "host", "--out", out]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with (folder / "rows.csv").open() as file:
        header, *rows = csv.reader(file)
    assert len(rows) == 401 * 3 * 3 and any("" in row for row in rows)

    whole = {"member": "int64", "steps": "int64", "floor_count": "int64", "status": "string"}
    kinds = [whole.get(name, real) for name in header]
    expected = [dict(zip(header, map(parse, row, kinds), strict=True)) for row in rows]
    for out in ["rows.parquet", "run"]:
        table = pyarrow.parquet.read_table(folder / out)
        assert [(field.name, str(field.type)) for field in table.schema] == list(zip(header, kinds, strict=True))
        assert table.to_pylist() == expected, f"{out} differs from the CSV in {precision}"
        assert table.schema.metadata[b"clotilla.sweep"].decode() == sweep
        print(f"ok: {table.num_rows} {precision} rows of {out}")


if __name__ == "__main__":
    for precision, real in [("f64", "double"), ("f32", "float")]:
        with tempfile.TemporaryDirectory() as folder:
            check(Path(sys.argv[1]).resolve(), Path(folder), precision, real)
