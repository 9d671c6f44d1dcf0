"""Dense and sparse linear algebra on NumPy's arrays, SciPy's sparse arrays, and handles to resident data.

Work is in float32 if every operand is, and otherwise in float64. Beside a resident operand, arrays take its type.

Every function takes the options `scheduler`, `device`, `priority` and `timeout`, and can be awaited through its
`submit`, as in `await linalg.solve.submit(a, b)`. With `keep=True`, a result stays on its device as a `Resident`.
"""

from ._direct import Factors, cholesky, lu, solve, triangular
from ._iterative import IterativeSolution, bicgstab, cg, gmres
from ._operation import Operation
from ._resident import Resident, axpy, download, matmul, norm, upload

__all__ = [
    "Factors",
    "IterativeSolution",
    "Operation",
    "Resident",
    "axpy",
    "bicgstab",
    "cg",
    "cholesky",
    "download",
    "gmres",
    "lu",
    "matmul",
    "norm",
    "solve",
    "triangular",
    "upload",
]
