"""A plugin that was compiled against the headers of release 0.1 runs on today's server."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import alchemist
from harness import Server, compile_plugin

FROZEN = Path(__file__).parent / "0.1" / "plugin"
SCALAPACK = shlex.split(os.environ.get("ALCHEMIST_LINALG_LIBS", "-lscalapack -lopenblas"))
A = np.arange(42.0).reshape(6, 7)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("frozen").resolve()


@pytest.fixture(scope="module")
def server(folder):
    flags = ["--threads=2", f"--library-dir={folder}", f"--data-dir={folder}"]
    started = Server(folder, 3, *flags)
    yield started
    started.stop()


@pytest.fixture(scope="module")
def ac(server):
    with server.connect() as context:
        yield context


@pytest.fixture(scope="module")
def frozen(ac, folder):
    command = ["mpicc", "-shared", "-fPIC", f"-I{FROZEN}", FROZEN / "plugin.c", *SCALAPACK]
    subprocess.run([*command, "-o", folder / "frozen.so"], check=True, timeout=60)
    return ac.register_library("frozen", folder / "frozen.so")


def test_its_source_compiles_against_todays_headers(tmp_path):
    compile_plugin(FROZEN / "plugin.c", tmp_path / "today.so", "-Wall", "-Werror")


def test_it_describes_itself(frozen):
    assert frozen.__doc__ == "A plugin for release 0.1."
    assert "Does echo." in frozen.echo.__doc__
    assert "About blob." in frozen.echo.__doc__


def test_it_has_its_ranks_memory_log_and_notes(server, ac, frozen):
    assert frozen.facts() == (3, 3, 2)
    assert (ac.profile()[-1].method, ac.profile()[-1].flops) == ("frozen", 42)
    assert "a frozen warning" in server.log()


def test_each_status_is_its_class_of_error(frozen):
    for status, kind in enumerate(["Input", "Numerical", "OutOfMemory", "Access", "Library"], 1):
        with pytest.raises(getattr(alchemist, f"{kind}Error"), match="as asked"):
            frozen.fail(status)


def test_every_kind_of_value_goes_in_and_out(frozen, folder):
    values = (True, 0.1, "σ\0₁", b"\0\xff")
    (folder / "link").symlink_to("file")
    echoed = frozen.echo(*values, folder / "link", [1, -(2**63)])
    assert echoed == (*values, f"{folder}/file", -(2**63))


@pytest.mark.parametrize(("kind", "first_part"), [(0, None), (1, (1, 7)), (2, (6, 4)), (3, (6, 7))])
def test_every_layout_has_its_elements_where_they_were_promised(ac, frozen, kind, first_part):
    i, j = np.indices(A.shape)
    keyed = ac.send(pd.DataFrame(A).assign(key=range(6, 0, -1)), id="key")
    for a in [ac.send(A.T.copy()).T, keyed]:
        b, *part = frozen.stamp(a, kind)
        assert b.dtype == np.float32
        assert np.array_equal(b, A + 100 * i + j)
        assert first_part in (None, tuple(part))
    assert list(b.keys) == list(keyed.keys)


def test_it_appends_rows_with_keys(frozen):
    rows = frozen.append()
    assert np.array_equal(rows, [[[0, 7]], [[1, 7]], [[2, 7]]])
    assert list(rows.keys) == ["a", "b", "c"]


def test_it_reads_and_makes_sparse_arrays(frozen):
    a = scipy.sparse.csr_array(A * (A % 4 == 1))
    copy, diagonal, entries = frozen.sparse(a, [4, 0, 4], [1, 2, 3])
    assert (copy.is_sparse, entries) == (True, a.nnz)
    assert np.array_equal(copy.to_scipy().toarray(), a.toarray())
    assert np.array_equal(diagonal, np.diag([2, 0, 0, 0, 4, 0, 0])[:6])
