"""What every way of installing must be able to run."""

from harness import ROOT
from manual import examples

SVD = """
import alchemist, numpy as np
a = np.random.default_rng(0).standard_normal((600, 400))
with alchemist.connect(workers=2) as ac:
    assert len({worker["pid"] for worker in ac.status()["workers"]}) == 2
    A = ac.send(a)
    U, s, Vt = (factor.to_numpy() for factor in alchemist.linalg.svd(A))
    Q, R = (factor.to_numpy() for factor in ac.library("libA").qr(A))
np.testing.assert_allclose(s, np.linalg.svdvals(a), rtol=1e-12)
np.testing.assert_allclose(U * s @ Vt, a, atol=1e-11)
np.testing.assert_allclose(Q @ R, a, atol=1e-11)
"""


def check_svd(environment):
    environment.python(SVD)


def check_pyspark_job(environment):
    """Runs the README's example."""
    example = examples(ROOT / "README.md", "python")[0]
    assert environment.python(example).split()[-1] == "10000"
