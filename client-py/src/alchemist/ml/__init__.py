"""scikit-learn's estimators, fitted and applied on the server.

They take NumPy arrays, pandas tables and SciPy's sparse matrices, and then give NumPy arrays; or
they take `Array`s, and give `Array`s with the same keys. With no open context, they connect as
`alchemist.connect` does. A fitted model holds nothing on the server.
"""

# ruff: noqa: E402

from alchemist._loaded import require as _require
from alchemist._public import publish as _publish

_require("sklearn", "scikit-learn", by="alchemist.ml")

from alchemist.ml._decomposition import PCA, TruncatedSVD
from alchemist.ml._eof import EOF
from alchemist.ml._kmeans import KMeans
from alchemist.ml._least_squares import LinearRegression, Ridge
from alchemist.ml._logistic import LogisticRegression
from alchemist.ml._scaler import StandardScaler

__all__ = [
    "EOF",
    "PCA",
    "KMeans",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "StandardScaler",
    "TruncatedSVD",
]

_publish(__name__)
