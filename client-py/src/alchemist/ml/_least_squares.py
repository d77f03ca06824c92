"""LinearRegression and Ridge."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from alchemist._handle.array import Array
from alchemist.ml import _base, _parameters, _targets


class _LeastSquares(MultiOutputMixin, RegressorMixin, _base.Estimator):  # type: ignore[misc]
    def predict(self, X: object) -> Any:
        """``X @ coef_.T + intercept_``."""
        X = self._features(X, reset=False)
        return _base.like(X, _base.affine(X, self.coef_.T, offset=self.intercept_))

    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """R², averaged over the targets."""
        return _targets.score("r2", y, self.predict(X), sample_weight)

    def _solve(
        self, X: _base.Matrix, y: _base.Matrix, sample_weight: object, **options: object
    ) -> dict[str, Any]:
        """Sets `coef_` and `intercept_`, with an axis for the targets if y has one."""
        intercept = _parameters.flag(self, "fit_intercept", "copy_X")
        found = _base.run(
            "linear_regression",
            x=X,
            y=y,
            weights=_base.weights(sample_weight, X),
            intercept=intercept,
            positive=_parameters.flag(self, "positive"),
            **options,
        )
        if not found["converged"]:
            warnings.warn(
                f"{type(self).__name__} did not converge in {found['iterations']} iterations; "
                "allow more, raise tol, or drop columns that nearly depend on others",
                ConvergenceWarning,
                stacklevel=3,
            )
        rows = 0 if y.ndim == 1 else slice(None)
        self.coef_ = _targets.fetched(found["coefficients"], X)[rows]
        self.intercept_ = _targets.fetched(found["intercepts"], X)[rows] if intercept else 0.0
        return found

    def _tolerance(self) -> float | None:
        return None if self.tol is None else _parameters.real(self, "tol", least=0)


class LinearRegression(_LeastSquares):
    """Least squares, as `sklearn.linear_model.LinearRegression`. Of several solutions, the least.

    Parameters
    ----------
    fit_intercept : bool
    copy_X : bool
        X is neither copied nor changed, which suits both values.
    tol : float, optional
        For a dense X, singular values of at most this much times the largest count as zero. For a
        sparse one, the tolerance of the iteration. The default is full accuracy.
    n_jobs : None
    positive : bool
        Whether no coefficient may be negative.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int
    singular_ : ndarray of shape (min(n_samples, n_features),)
        Both are of the centred X. They are absent if it is sparse or too large to factor, and
        with `positive`.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float | None = None,
        n_jobs: None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Fit to the samples X and the targets y, a vector or a column for each target."""
        _parameters.only(self, "n_jobs", None, because="the fit uses all of the context's workers")
        tol, positive = self._tolerance(), _parameters.flag(self, "positive")
        X = self._features(X, reset=True)
        is_sparse = X.is_sparse if isinstance(X, Array) else not isinstance(X, np.ndarray)
        has_spectrum = not (is_sparse or positive)
        found = self._solve(
            X,
            _targets.values(y, self),
            sample_weight,
            tol=tol,
            cutoff=tol if has_spectrum else None,
            spectrum=has_spectrum,
        )
        for name in ("rank_", "singular_"):
            self.__dict__.pop(name, None)
        if found["rank"] >= 0:
            self.rank_ = found["rank"]
            self.singular_ = _targets.fetched(found["singular_values"], X)
        return self


class Ridge(_LeastSquares):
    """Minimises ``‖y - Xw - b‖² + alpha ‖w‖²``, as `sklearn.linear_model.Ridge`.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,)
    fit_intercept : bool
    copy_X : bool
        X is neither copied nor changed, which suits both values.
    max_iter : int, optional
    tol : float, optional
        Both bound an iterative solver. The default is full accuracy.
    solver : {"auto", "cholesky", "svd", "lsqr", "sparse_cg", "lbfgs"}
        The first three factor X where that pays, and else iterate. The next two always iterate,
        by LSMR. The last goes with `positive`.
    positive : bool
        Whether no coefficient may be negative.
    random_state : int, RandomState or None
        No solver here draws from it.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    n_iter_ : ndarray of shape (n_targets,)
        The most that any target took. A direct solve counts as one.
    solver_ : str
        `solver`, or the kind that "auto" chose: "cholesky" for a direct one, "lsqr" or "lbfgs".
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: object = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Fit to the samples X and the targets y, a vector or a column for each target."""
        positive = _parameters.flag(self, "positive")
        solvers = ("lbfgs",) if positive else ("cholesky", "svd", "lsqr", "sparse_cg")
        solver = _parameters.choice(self, "solver", "auto", *solvers)
        most = None if self.max_iter is None else _parameters.integer(self, "max_iter", least=1)
        _base.generator(self.random_state)
        X, targets = self._features(X, reset=True), _targets.values(y, self)
        count = 1 if targets.ndim < 2 else targets.shape[1]
        found = self._solve(
            X,
            targets,
            sample_weight,
            l2_each=self._alphas(count),
            max_iter=most,
            tol=self._tolerance(),
            iterative=solver in ("lsqr", "sparse_cg"),
        )
        if count == 1:
            self.coef_ = self.coef_.ravel()
        self.n_iter_ = np.full(count, max(found["iterations"], 1), dtype=np.int32)
        chosen = "lbfgs" if positive else "lsqr" if found["iterations"] else "cholesky"
        self.solver_ = chosen if solver == "auto" else solver
        return self

    def _alphas(self, count: int) -> list[float]:
        alphas = np.ravel(np.asarray(self.alpha))
        is_valid = alphas.dtype.kind in "iuf" and alphas.size in (1, count)
        if not (is_valid and np.all(np.isfinite(alphas) & (alphas >= 0))):
            each = f", or one for each of the {count} targets" if count > 1 else ""
            _parameters.refuse(self, "alpha", f"a finite number of at least 0{each}")
        return [float(alpha) for alpha in np.broadcast_to(alphas, count)]
