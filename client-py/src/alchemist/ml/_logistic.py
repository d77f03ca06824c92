"""LogisticRegression."""

import math
import numbers
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist.ml import _base, _parameters, _targets

_NEWTON = ("newton-cholesky", "newton-cg")


class LogisticRegression(ClassifierMixin, _base.Estimator):  # type: ignore[misc]
    """Binomial or multinomial, as `sklearn.linear_model.LogisticRegression`.

    It minimises ``C * loss + l1_ratio * ‖w‖₁ + (1 - l1_ratio) / 2 * ‖w‖²``, where the loss is the
    weighted sum over the rows. The columns need no scaling first.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}
        Deprecated, as in scikit-learn: use `l1_ratio` and `C`.
    C : float
        Infinity means no penalty.
    l1_ratio : float
    tol : float
        The fit ends when no slope of the mean objective, in standardised columns, is above this,
        and a step would gain less than its square, relatively.
    fit_intercept : bool
    class_weight : dict or "balanced", optional
    random_state : int, RandomState or None
        No solver here draws from it.
    solver : {"lbfgs", "saga", "newton-cholesky", "newton-cg"}
        The first two start with L-BFGS, and turn to Newton's method when that pays. The others
        start with Newton's method, if a Hessian can be afforded. Each takes every penalty.
    max_iter : int
    warm_start : bool
        Whether to start from the last fit.
    dual, intercept_scaling, verbose, n_jobs
        Only their defaults are supported.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : ndarray of shape (1,)
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: object = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Fit to the samples X and their labels y."""
        _parameters.only(self, "dual", False, because="the primal problem is solved")
        _parameters.only(self, "intercept_scaling", 1, because="the intercept has no penalty")
        _parameters.only(self, "verbose", 0, because="the context reports progress")
        _parameters.only(self, "n_jobs", None, because="the fit uses all of the context's workers")
        _base.generator(self.random_state)
        l1, l2 = self._strengths()
        options = {
            "intercept": _parameters.flag(self, "fit_intercept", "warm_start"),
            "newton": _parameters.choice(self, "solver", "lbfgs", "saga", *_NEWTON) in _NEWTON,
            "max_iter": _parameters.integer(self, "max_iter", least=0),
            "tol": _parameters.real(self, "tol", least=0),
        }
        is_warm = self.warm_start and hasattr(self, "coef_")
        X = self._features(X, reset=not is_warm)
        classes, labels = _targets.labels(y, self)
        found = _base.run(
            "logistic_regression",
            x=X,
            y=labels,
            weights=_base.weights(sample_weight, X),
            l1=l1,
            l2=l2,
            start=np.c_[self._matrix().T, self.intercept_] if is_warm else None,
            **options,
            **self._class_weights(classes),
        )
        if not found["converged"]:
            warnings.warn(
                f"LogisticRegression did not converge in {found['iterations']} iterations; "
                "raise max_iter or tol, or lower C",
                ConvergenceWarning,
                stacklevel=2,
            )
        if classes is None:
            classes = found["labels"].to_numpy().astype(labels.dtype)
        self.classes_ = classes
        self.coef_: Any = _targets.fetched(found["coefficients"], X)
        self.intercept_: NDArray[Any] = _targets.fetched(found["intercepts"], X)
        self.n_iter_ = np.array([found["iterations"]], dtype=np.int32)
        return self

    def decision_function(self, X: object) -> Any:
        """Each class's margin; of two classes, only the second's."""
        X, matrix = self._features(X, reset=False), self._matrix()
        matrix = matrix[:, 0] if matrix.shape[1] == 1 else matrix
        return _base.like(X, _base.affine(X, matrix, offset=self.intercept_))

    def predict(self, X: object) -> Any:
        """The likeliest class. An `Array` holds only numbers, so other labels come in NumPy."""
        X, classes = self._features(X, reset=False), self.classes_
        is_held = classes.dtype.kind in "biuf" and np.all(np.abs(classes.astype(float)) < 2**63)
        if not (isinstance(X, Array) and is_held):
            return classes[self._classify(X, "labels").to_numpy()]
        labels = self._classify(X, "labels", [int(label) for label in classes])
        return labels.astype(classes.dtype) if classes.dtype in (float, "f4", bool) else labels

    def predict_proba(self, X: object) -> Any:
        """The probability of each of `classes_`."""
        X = self._features(X, reset=False)
        return _base.like(X, self._classify(X, "probabilities"))

    def predict_log_proba(self, X: object) -> Any:
        """Their logarithms, which stay finite where the probabilities underflow."""
        X = self._features(X, reset=False)
        return _base.like(X, self._classify(X, "logarithms"))

    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """The weighted share of rows whose class is predicted."""
        return _targets.score("accuracy", y, self.predict(X), sample_weight)

    def sparsify(self) -> Self:
        """Makes `coef_` a sparse matrix, which is smaller after an L1 penalty."""
        check_is_fitted(self)
        self.coef_ = scipy.sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Makes `coef_` a NumPy array again."""
        check_is_fitted(self)
        self.coef_ = self._matrix().T
        return self

    def _matrix(self) -> Any:
        return (self.coef_.toarray() if scipy.sparse.issparse(self.coef_) else self.coef_).T

    def _classify(self, X: _base.Matrix, give: str, labels: list[int] | None = None) -> Array:
        y: Array = _base.run(
            "classify",
            x=X,
            give=give,
            labels=labels or range(len(self.classes_)),
            matrix=self._matrix(),
            offset=self.intercept_,
        )["y"]
        return y

    def _strengths(self) -> tuple[float, float]:
        """Of the two penalties, beside the sum of the losses."""
        if not (isinstance(self.C, numbers.Real) and 1 / np.finfo(float).max < self.C <= math.inf):
            _parameters.refuse(self, "C", "a positive number, or infinity")
        ratio = 0.0 if self.l1_ratio is None else _parameters.real(self, "l1_ratio", least=0)
        if ratio > 1 or (self.l1_ratio is None and self.penalty == "elasticnet"):
            _parameters.refuse(self, "l1_ratio", "a number from 0 to 1")
        if self.penalty != "deprecated":
            if self.penalty is not None:
                _parameters.choice(self, "penalty", "l1", "l2", "elasticnet")
            message = (
                "penalty is deprecated, as in scikit-learn; use l1_ratio, or C=np.inf for none"
            )
            warnings.warn(message, FutureWarning, stacklevel=3)
            implied = {"l1": 1.0, "elasticnet": ratio}.get(str(self.penalty), 0.0)
            if ratio not in (0, implied):
                _parameters.refuse(self, "l1_ratio", f"left out with penalty={self.penalty!r}")
            if self.penalty is None:
                if self.C not in (1, math.inf):
                    _parameters.refuse(self, "C", "left out with penalty=None")
                return 0.0, 0.0
            ratio = implied
        return ratio / float(self.C), (1 - ratio) / float(self.C)

    def _class_weights(self, classes: NDArray[Any] | None) -> dict[str, object]:
        """The routine's arguments, in which known `classes` go by their numbers."""
        given = self.class_weight
        if given is None or (isinstance(given, str) and given == "balanced"):
            return {"balanced": given is not None}
        if not isinstance(given, Mapping) or not all(
            isinstance(weight, numbers.Real) and 0 <= float(weight) < math.inf
            for weight in given.values()
        ):
            _parameters.refuse(self, "class_weight", "'balanced', or a dict of weights from 0")
        if classes is not None:
            known = classes.tolist()
            missed = [label for label in known if label not in given]
            if missed and len(given) + len(missed) > len(known):
                raise InputError(
                    f"class_weight names a label that is not in y, and leaves out {missed!r:.60}"
                )
            given = {number: given.get(label, 1.0) for number, label in enumerate(known)}
        elif not all(isinstance(label, numbers.Real | np.bool_) for label in given):
            _parameters.refuse(self, "class_weight", "keyed by numbers, as y holds them")
        return {"weighted_labels": [*map(float, given)], "label_weights": [*given.values()]}
