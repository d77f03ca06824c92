import inspect
import math
import os
import pydoc
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import alchemist
from alchemist import AccessError, InputError, LibraryError

X = np.arange(6.0).reshape(3, 2)


def test_outputs_come_as_nothing_or_bare_or_as_a_named_tuple(probe):
    assert probe.echo() is None
    assert probe.echo(n=3) == 3
    result = probe.echo(X, False, 0, lambda_=2, text="naïve ☃", blob=b"\0\xff")
    assert result._fields == ("a", "flag", "n", "lambda_", "text", "blob")
    assert result[1:] == (False, 0, 2.0, "naïve ☃", b"\0\xff")
    assert list(map(type, result)) == [alchemist.Array, bool, int, float, str, bytes]
    assert_array_equal(result.a, X)


def test_numbers_survive_exactly(probe):
    for real in (0.1, 5e-324, 1.7976931348623157e308, math.inf, -math.inf, np.float32(0.1)):
        assert probe.echo(**{"lambda": real}) == real
    for real in np.random.default_rng(0).standard_normal(200) * 1e-20:
        assert probe.echo(lambda_=real) == real
    assert math.isnan(probe.echo(lambda_=math.nan))
    for integer in (2**63 - 1, -(2**63), np.uint8(3), np.array(4)):
        assert probe.echo(n=integer) == integer


def test_a_path_is_a_string(probe, tmp_path):
    assert probe.echo(text=tmp_path) == str(tmp_path)


def test_lists_may_mix_arrays_and_local_data(pair, probe):
    first, second, *numbers = probe.unpack([pair.send(X).T, X], np.arange(2))
    assert_array_equal(first, X.T)
    assert_array_equal(second, X)
    assert numbers == [0, 1]
    assert probe.unpack([], []) is None


def test_the_outputs_of_one_call_are_freed_one_by_one(probe):
    first, second = probe.unpack([X, X + 1], [])
    first.free()
    assert_array_equal(second, X + 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lib: lib.shares(), "shares needs the argument a"),
        (lambda lib: lib.shares(X, X), r"shares\(a\) was given 2 arguments"),
        (lambda lib: lib.shares(X, a=X), "given a twice"),
        (lambda lib: lib.shares(b=X), "no parameter 'b'"),
        (lambda lib: lib.echo(flag=1), "flag of echo must be True or False"),
        (lambda lib: lib.echo(text=b"x"), "must be a string"),
        (lambda lib: lib.echo(text="\ud800"), "not valid Unicode"),
        (lambda lib: lib.echo(blob=bytes(13 << 20)), "above the limit"),
        (lambda lib: lib.echo(lambda_=10**400), "must be a real number"),
        (lambda lib: lib.unpack([], 3), "must be a list of int"),
        (lambda lib: lib.unpack([], [1, 2.5]), r"numbers\[1\] of unpack"),
    ],
)
def test_a_bad_argument_is_refused_and_the_library_still_works(probe, call, message):
    with pytest.raises(InputError, match=message):
        call(probe)
    assert probe.build() == 1


@pytest.mark.parametrize(
    ("status", "error", "also"),
    [
        (1, alchemist.InputError, ValueError),
        (2, alchemist.NumericalError, np.linalg.LinAlgError),
        (3, alchemist.OutOfMemoryError, MemoryError),
        (4, alchemist.AccessError, PermissionError),
        (5, alchemist.LibraryError, Exception),
    ],
)
def test_each_failure_of_a_plugin_has_its_class(probe, status, error, also):
    with pytest.raises(error, match="failed as asked") as caught:
        probe.fail(status)
    assert isinstance(caught.value, alchemist.AlchemistError)
    assert isinstance(caught.value, also)
    assert probe.build() == 1


def test_dir_and_help_come_from_the_plugin(probe):
    routines = [name for name in dir(probe) if name[0] != "_"]
    assert routines == ["build", "echo", "fail", "linger", "shares", "unpack"]
    assert str(inspect.signature(probe.linger)) == "(marker, a=None)"
    page = pydoc.render_doc(probe, renderer=pydoc.plaintext)
    for words in ("Shows what reached", "Waits until it is cancelled.", "numbers : list of int"):
        assert words in page
    assert "The file to create" in probe.linger.__doc__


def test_an_unknown_routine_or_library_is_a_library_error(pair, probe):
    with pytest.raises(LibraryError, match=r"no routine 'eig'; it has .*echo"):
        probe.eig(X)
    assert not hasattr(probe, "eig")
    with pytest.raises(LibraryError, match="nothing_of_the_kind"):
        pair.library("nothing_of_the_kind")


def test_a_library_is_found_by_its_registered_or_bundled_name(pair, probe):
    assert pair.library("probe").build() == 1
    Q, R = pair.library("libA").qr(X)
    assert_allclose(Q @ R, X, atol=1e-13)


def test_a_relative_path_starts_from_the_clients_folder(pair, probe_path, monkeypatch):
    monkeypatch.chdir(probe_path.parent)
    assert pair.register_library("here", probe_path.name).build() == 1


def test_registering_a_rebuilt_file_loads_the_new_code(
    pair, probe_path, probe_source, build_plugin, tmp_path
):
    path = shutil.copy(probe_path, tmp_path / "plugin.so")
    assert pair.register_library("mine", path).build() == 1
    os.replace(build_plugin(probe_source, "-DBUILD=2"), path)
    assert pair.register_library("mine", path).build() == 2


def test_a_file_that_is_no_plugin_or_is_out_of_bounds_is_refused(pair, probe_source, tmp_path):
    with pytest.raises(LibraryError, match=r"probe\.c"):
        pair.register_library("text", shutil.copy(probe_source, tmp_path))
    with pytest.raises(AccessError, match="--library-dir"):
        pair.register_library("outside", probe_source)
