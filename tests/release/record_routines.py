"""Prints a record of today's bundled routines. Each release keeps one, for ever:

    PYTHONPATH=tests scripts/env python -m release.record_routines \\
        > tests/release/VERSION/routines.jsonl

Every routine needs an example here, and so does each word that an option takes.
"""

import json
import tempfile
from pathlib import Path

import alchemist
from release.routines import LIBRARIES, Caller


def each(base, **options):
    """`base`, and then `base` with each value of each option."""
    return [base] + [base | {name: value} for name, values in options.items() for value in values]


def program():
    """Every kind of step that `array.evaluate` takes, on vectors of floats, integers and bools."""

    def step(op, of, dtype="float64", shape=(2,), **fields):
        return {"op": op, "of": of, "dtype": dtype, "shape": shape, **fields}

    steps = [step("input", [], d, array=i) for i, d in enumerate(["float64", "int64", "bool"])]
    steps += [step("constant", [], shape=[], value="0.5"), step("position", [], "int64")]
    steps += [step("random", [], kind=kind, key=[1, 2]) for kind in ("uniform", "normal")]
    steps += [
        step("random", [], "int64", kind="integers", key=[1, 2], low=0, high=9),
        step("view", [0], start=[1], axes=[[0, -1]]),
        step("reshape", [0], shape=[1, 2]),
        step("update", [0, 3], region=[1], start=[0], axes=[[0, 1]]),
    ]
    steps += [step(op, of, dtype) for of, dtype, ops in ELEMENTWISE for op in ops.split()]
    steps += [
        step("reduce", of, dtype, [], kind=kind, axes=[0], skip_nan=False, correction=0.0)
        for of, dtype, kinds in REDUCTIONS
        for kind in kinds.split()
    ]
    return {"steps": steps, "outputs": [9, len(steps) - 1]}


# The operands, the type of the result, and the steps.
ELEMENTWISE = [
    ([0], "float64", "absolute arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil conjugate"),
    ([0], "float64", "cos cosh deg2rad erf erfc exp exp2 expm1 fabs floor log log10 log1p log2"),
    ([0], "float64", "negative positive rad2deg reciprocal rint sign sin sinh sqrt square tan"),
    ([0], "float64", "tanh trunc"),
    ([0, 0], "float64", "add arctan2 copysign divide floor_divide fmax fmin fmod heaviside hypot"),
    ([0, 0], "float64", "logaddexp logaddexp2 maximum minimum multiply nextafter power remainder"),
    ([0, 0], "float64", "subtract"),
    ([2, 0, 0], "float64", "where"),
    ([0], "bool", "isfinite isinf isnan logical_not signbit"),
    ([0, 0], "bool", "equal not_equal less less_equal greater greater_equal"),
    ([2, 2], "bool", "logical_and logical_or logical_xor"),
    ([1], "int64", "invert"),
    ([0], "int64", "cast"),
    ([1, 1], "int64", "bitwise_and bitwise_or bitwise_xor gcd lcm left_shift right_shift"),
]
REDUCTIONS = [
    ([0], "float64", "sum prod min max mean var"),
    ([2], "bool", "all any"),
    ([0], "int64", "argmin argmax"),
]
TALL, SQUARE, VECTOR = {"a": "$tall"}, {"a": "$square"}, {"a": "$vector"}
X, XY = {"x": "$tall"}, {"x": "$tall", "y": "$labels"}
CONVENTIONS = ["sklearn", "spark", "spark-normal"]
EXAMPLES = {
    "linalg": {
        "matmul": [TALL | {"b": "$square"}],
        "qr": each(TALL, mode=["reduced", "r"]),
        "svd": [
            *each(TALL, compute_u=[False], compute_uv=[False], full_matrices=[True]),
            *each(TALL | {"k": 1}, method=["auto", "lanczos", "randomized"]),
        ],
        "svdvals": [TALL],
        "pinv": [TALL],
        "matrix_rank": [TALL],
        "leverage_scores": [TALL | {"k": 1}],
        "cg": [SQUARE | {"b": "$vector"}],
        "cholesky": [SQUARE],
        "lu": [TALL],
        "solve": [SQUARE | {"b": "$vector"}],
        "inv": [SQUARE],
        "det": [SQUARE],
        "slogdet": [SQUARE],
        "eigh": each(SQUARE, uplo=["L", "U"], k=[1]),
        "lstsq": [TALL | {"b": "$labels"}],
        "norm": each(TALL, kind=["fro", "nuc"], axes=[[0]]),
        "with_storage": [TALL | {"sparse": True}],
        "from_entries": [
            {"rows": "$indices", "columns": "$indices", "values": "$vector", "shape": [2, 3]}
        ],
        "transpose": [TALL],
    },
    "stats": {
        "summary": [TALL],
        "cov": [TALL],
        "corrcoef": [TALL],
        "cosines": [TALL],
        "pca": [TALL | {"k": 1}],
    },
    "ml": {
        "affine": [X | {"matrix": "$square"}],
        "kmeans": each(
            X | {"k": 2},
            init=["k-means++", "k-means||", "random"],
            distance=["euclidean", "cosine"],
            convention=["sklearn", "spark"],
            labels=[False],
        ),
        "nearest": [X | {"centres": "$square"}],
        "distances": [X | {"centres": "$square"}],
        "linear_regression": each(XY, convention=CONVENTIONS, spectrum=[True], variances=[True]),
        "logistic_regression": each(
            XY | {"l2": 1.0, "max_iter": 0},
            convention=CONVENTIONS,
            family=["auto", "binomial", "multinomial"],
        ),
        "classify": [
            X | {"matrix": "$vector", "labels": [0, 1], "give": give}
            for give in ["labels", "probabilities", "logarithms"]
        ],
        "score": [{"predicted": "$labels", "y": "$labels"}],
        "pca": each(X, method=["auto", "gram", "svd"]),
        "pca_density": [
            X
            | {"components": "$identity", "centre": "$vector"}
            | {"variance": "$vector", "noise_variance": 1.0}
        ],
        "eof": [X | {"k": 1}],
        "truncated_svd": [X | {"k": 1}],
        "moments": [X],
        "standardise": [X | {"scale": "$vector"}],
    },
    "array": {
        "evaluate": [{"program": program(), "arrays": ["$vector", "$indices", "$mask"]}],
        "take": [TALL | {"indices": "$indices"}],
        "put": [TALL | {"indices": "$indices", "values": "$square"}],
        "nonzero": [{"mask": "$mask"}],
        "join": [{"arrays": ["$tall", "$square"]}],
        "with_keys_of": [SQUARE | {"sources": ["$keyed"]}],
        "sort": each(VECTOR, indices=[True]),
        "search": [VECTOR | {"values": "$labels"}],
        "check_paired": [{"arrays": ["$tall", "$labels"]}],
        "in_order_of": [TALL | {"source": "$labels"}],
        "scan": [VECTOR],
        "matmul_stacks": [{"a": "$stack", "b": "$square"}],
    },
    "io": {
        "read": [{"path": ["/tall.npy"]}, {"path": ["/pairs.libsvm"], "format": "libsvm"}],
        "write": [TALL | {"path": "/written.npy", "overwrite": True}],
    },
}


def record(caller):
    for library in LIBRARIES:
        for routine, description in caller.routines(library).items():
            calls = [
                {"arguments": arguments, "outputs": caller.outputs(library, routine, arguments)}
                for arguments in EXAMPLES[library][routine]
            ]
            yield {"library": library, "routine": routine, **description, "calls": calls}


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        alchemist.connect(workers=1) as ac,
        Caller(ac, Path(folder)) as caller,
    ):
        print(*map(json.dumps, record(caller)), sep="\n")
