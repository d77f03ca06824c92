"""The example that wraps PARPACK, against SciPy."""

import os
import shutil
import signal
import subprocess
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse

import alchemist
from harness import ROOT, memory_used, wait_until

PREFIX = ROOT / "build" / "parpack"


def install_from_conda():
    """Without its dependencies, and apart, since it would take the place of our MPICH."""
    tool = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if tool and not (PREFIX / "lib" / "libparpack.so").exists():
        command = [tool, "create", "--yes", "--quiet", "--no-deps", "--prefix", PREFIX]
        command += ["--override-channels", "--channel", "conda-forge", "arpack=*=mpi_mpich*"]
        subprocess.run(command, timeout=100)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    environment = dict(os.environ)
    if (ROOT / "build" / "route").read_text().strip() == "conda":
        install_from_conda()
        environment["PKG_CONFIG_LIBDIR"] = str(PREFIX / "lib" / "pkgconfig")
    known = "make --version && pkg-config --exists parpack"
    if subprocess.run(known, shell=True, env=environment, timeout=30).returncode:
        pytest.skip("it needs make, pkg-config and PARPACK; see docs/plugins.md")
    folder = tmp_path_factory.mktemp("plugin") / "parpack"
    shutil.copytree(ROOT / "libraries" / "examples" / "parpack", folder)
    make = ["make", "--always-make", "CFLAGS=-O2 -Wall -Wextra -Werror"]
    subprocess.run(make, cwd=folder, env=environment, check=True, timeout=60)
    return folder / "libeigsh.so"


@pytest.fixture
def eigsh(ac, plugin):
    return ac.register_library("parpack", plugin).eigsh


def symmetric(n):
    a = np.random.default_rng(n).standard_normal((n, n))
    return a + a.T


def check(eigsh, a, k):
    w, v = (result.to_numpy() for result in eigsh(a, k))
    dense = a.toarray() if scipy.sparse.issparse(a) else a
    expected = scipy.linalg.eigvalsh(dense)
    tolerance = 1e-12 * (np.abs(expected).max() or 1)
    np.testing.assert_allclose(w, expected[-k:], rtol=0, atol=tolerance)
    np.testing.assert_allclose(dense @ v, v * w, rtol=0, atol=tolerance)
    np.testing.assert_allclose(v.T @ v, np.eye(k), rtol=0, atol=1e-12)


def test_eigenpairs_agree_with_scipy(eigsh):
    check(eigsh, symmetric(31), 4)
    sparse = scipy.sparse.random(60, 60, density=0.05, random_state=0)
    check(eigsh, (sparse + sparse.T).tocsr(), 2)


def test_ranks_may_have_no_rows(eigsh):
    check(eigsh, symmetric(2), 1)
    check(eigsh, symmetric(3), 2)


def test_scale_sign_and_rank_do_not_matter(server, plugin):
    with server.connect(workers=2) as ac:
        eigsh = ac.register_library("parpack", plugin).eigsh
        a = symmetric(12)
        for hard in [a * 1e300, a * 1e-300, -a @ a, np.ones((12, 12)), np.eye(12), 0 * a]:
            check(eigsh, hard, 3)
        check(eigsh, np.eye(45), 1)
        keyed = ac.send(pd.DataFrame(a).assign(key=range(12, 0, -1)), id="key")
        assert list(eigsh(keyed, 1).v.keys) == list(keyed.keys)


def test_bad_arguments_are_refused(eigsh):
    a = symmetric(6)
    for k in [0, -1, 6, 2**40]:
        with pytest.raises(alchemist.InputError, match="k must be"):
            eigsh(a, k)
    with pytest.raises(alchemist.InputError, match="square"):
        eigsh(a[:5], 1)
    with pytest.raises(alchemist.NumericalError, match="symmetric"):
        eigsh(np.triu(a), 2)
    a[5, 5] = np.nan
    with pytest.raises(alchemist.InputError, match="NaN"):
        eigsh(a, 1)


def test_a_cancelled_iteration_leaves_parpack_usable(server, plugin):
    n = 200_000  # The largest eigenvalues of a path crowd, so this would take many minutes.
    path = scipy.sparse.diags([np.ones(n - 1)] * 2, [-1, 1], format="csr")
    with server.connect(workers=2) as ac:
        eigsh, a = ac.register_library("parpack", plugin).eigsh, ac.send(path)
        before = memory_used(ac)

        def interrupt():
            try:
                wait_until(lambda: memory_used(ac) >= before + 20 * n * 8)
            finally:
                threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()

        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            eigsh(a, 2)
        check(eigsh, symmetric(9), 2)
