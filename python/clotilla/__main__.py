"""The `clotilla` command, which is also `python -m clotilla`."""

import sys

from . import _native


def main() -> None:
    # A Slurm job starts the command through this interpreter. `-P` keeps the job's folder off the import path.
    sys.exit(_native.command(sys.argv[1:], [sys.executable, "-P", "-m", "clotilla"]))


if __name__ == "__main__":
    main()
