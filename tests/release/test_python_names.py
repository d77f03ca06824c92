"""The public Python names are those that were promised, and nothing else shows."""

import inspect
import pickle
import pkgutil

import pytest

import alchemist
import promises
import surface
from alchemist import _files
from alchemist._control import private_server


@pytest.fixture(scope="module")
def names():
    return surface.names()


def test_every_promised_name_takes_the_calls_that_it_took(names):
    promised = promises.recorded()
    assert "function alchemist.Array.to_numpy()" in promised
    broken = "\n".join(promises.broken(promised, names))
    assert not broken, f"These are promised, and must not be removed or changed:\n{broken}"


def test_no_name_or_parameter_becomes_a_promise_by_accident(names):
    new = "\n".join(promises.unrecorded(names))
    assert not new, (
        "These would be promised for ever. Make them private, or record them with "
        f"`scripts/env python client-py/tools/promises.py`:\n{new}"
    )


def test_the_promised_options_are_taken():
    server = "data_dir http library_dir listen memory patience state_dir threads"
    server += " tls tls_cert tls_key"
    files = "decimal delimiter encoding fill_value header n_features skip_rows sparse"
    assert set(server.split()) <= set(private_server._OPTIONS), "connect's options are promised"
    assert set(files.split()) <= set(_files._OPTIONS), "read's options are promised"


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("(a, b=1)", "(a, b=1, c=2, *, d=3)", True),
        ("(a, /, *, b)", "(x, b=1)", True),
        ("(*a, b=1, **c)", "(*x, b=1, d=2, **y)", True),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a, b=1)", "(a, c=1)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b=1)", "(a, /, b=1)", False),
        ("(a, b=1)", "(a, c=2, b=1)", False),
        ("(a, b=1)", "(a)", False),
        ("(a)", "(a, b)", False),
        ("(a, **b)", "(a)", False),
        ("(*a)", "(b=1, *a)", False),
    ],
)
def test_the_record_tells_an_addition_from_a_change(old, new, is_kept):
    today = [surface.Name("m.f", "function", None, new)]
    assert (not promises.broken([f"function m.f{old}"], today)) == is_kept


@pytest.mark.parametrize(
    "promise",
    [
        "function alchemist.absent()",
        "function alchemist.Array.shape()",
        "class alchemist.InputError < AlchemistError KeyError",
    ],
)
def test_the_record_notices_a_lost_name_kind_or_base(names, promise):
    assert promises.broken([promise], names)


def test_modules_and_classes_show_only_their_interface(names):
    paths = {name.path for name in names} | {"alchemist.spark"}
    for name in names:
        if name.kind == "module":
            shown = dir(name.value)
        elif name.kind == "class":
            # Other libraries add to our classes: tuple's fields, and PySpark's and scikit-learn's.
            ours = (base for base in name.value.__mro__ if base.__module__.startswith("alchemist"))
            shown = [key for base in ours for key in vars(base) if not key.startswith("set")]
        else:
            continue
        assert {f"{name.path}.{key}" for key in shown if key[0] != "_"} <= paths


def test_every_public_module_is_in_the_record():
    found = pkgutil.walk_packages(alchemist.__path__, "alchemist.")
    public = {module.name for module in found if "._" not in module.name}
    assert public | {"alchemist"} == {*surface.MODULES, "alchemist.spark"}


def test_classes_and_functions_go_by_their_public_names(names):
    for module in (name for name in names if name.kind == "module"):
        for name in module.members:
            if inspect.isfunction(name.value) or inspect.isclass(name.value):
                assert "alchemist" not in name.value.__module__ or (
                    name.value.__module__ in surface.MODULES
                ), name.path
                assert pickle.loads(pickle.dumps(name.value)) is name.value


def test_every_error_is_public_and_survives_a_pickle():
    kinds = [alchemist.AlchemistError]
    for kind in kinds:
        kinds += kind.__subclasses__()
        assert getattr(alchemist, kind.__name__) is kind
        copy = pickle.loads(pickle.dumps(kind("the cause")))
        assert (type(copy), str(copy)) == (kind, "the cause")


def test_handles_have_no_public_state(server):
    with server.connect(workers=1) as ac:
        assert all(key[0] == "_" for key in [*vars(ac), *vars(ac.profile())])
        shown = [key for key in dir(ac.library("stats")) if key[0] != "_"]
        assert {"corrcoef", "cov", "summary"} <= set(shown)
        assert all(callable(getattr(ac.library("stats"), key)) for key in shown)
    for kind in alchemist.Array, alchemist.Context, alchemist.Library:
        with pytest.raises(TypeError, match="made by"):
            kind()
