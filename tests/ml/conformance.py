"""scikit-learn's own checks of an estimator."""

import warnings

from sklearn.utils.estimator_checks import check_estimator


def failed_checks(estimator):
    """The exception of each check that fails, by its name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30
    return {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
