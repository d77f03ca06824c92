"""What the package imports, of its own modules and of other libraries."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import alchemist

SOURCES = Path(alchemist.__file__).parent
MODULES = {
    ".".join(path.relative_to(SOURCES.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCES.rglob("*.py")
}


def imported(statements):
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for name in (alias.name for alias in node.names if alias.name != "__version__"):
                yield f"{node.module}.{name}" if f"{node.module}.{name}" in MODULES else node.module


def test_only_the_methods_of_array_close_a_cycle_of_imports():
    graph = {}
    for name, path in MODULES.items():
        tree = ast.parse(path.read_text())
        statements = tree.body if name.startswith("alchemist._handle.") else ast.walk(tree)
        graph[name] = set(imported(statements)) & set(MODULES)
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("alchemist._wire.link") < order.index("alchemist._context")


def test_import_needs_only_numpy_and_a_missing_library_is_named():
    program = """if True:
        import importlib, sys, numpy
        before = set(sys.modules)
        import alchemist
        new = {name.partition(".")[0] for name in set(sys.modules) - before}
        new -= {*sys.stdlib_module_names, "numpy", "cython_runtime"}
        print(sorted(name for name in new if name[0] != "_"))
        sys.modules.update(sklearn=None, pyspark=None)
        for name in "alchemist.ml", "alchemist.spark.ml":
            try:
                importlib.import_module(name)
            except ModuleNotFoundError as error:
                print(error)
    """
    ran = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )
    assert ran.stdout.splitlines() == [
        "['alchemist']",
        "alchemist.ml needs scikit-learn; install it with pip install scikit-learn",
        "alchemist.spark.ml needs pyspark; install it with pip install pyspark",
    ], ran.stderr
