"""Dense and sparse linear algebra on NumPy's arrays, SciPy's sparse arrays, and handles to resident data.

Work is in float32 if every operand is, and otherwise in float64. Beside a resident operand, arrays take its type.

Every function takes the options `scheduler`, `device`, `priority` and `timeout`, and can be awaited through its
`submit`, as in `await linalg.solve.submit(a, b)`. With `keep=True`, a result stays on its device as a `Resident`.
"""

from ._decompositions import eigh, eigvals, eigvalsh, lstsq, qr, svd, svdvals
from ._direct import Factors, cholesky, det, inv, lu, solve, triangular
from ._iterative import IterativeSolution, Preconditioner, bicgstab, cg, eigsh, gmres, precondition, svds
from ._operation import Operation
from ._resident import Resident, axpy, download, matmul, norm, upload

__all__ = [
    "Factors",
    "IterativeSolution",
    "Operation",
    "Preconditioner",
    "Resident",
    "axpy",
    "bicgstab",
    "cg",
    "cholesky",
    "det",
    "download",
    "eigh",
    "eigsh",
    "eigvals",
    "eigvalsh",
    "gmres",
    "inv",
    "lstsq",
    "lu",
    "matmul",
    "norm",
    "precondition",
    "qr",
    "solve",
    "svd",
    "svds",
    "svdvals",
    "triangular",
    "upload",
]
