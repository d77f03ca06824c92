"""What a server says of its bundled routines, and what they give, as plain values."""

import itertools
import json

import numpy as np
import pandas as pd

import raw_client

LIBRARIES = ["linalg", "stats", "ml", "array", "io"]
ARRAYS = {
    "tall": np.array([[4.0, 1], [1, 3], [0, 2], [5, -1], [2, 2], [-1, 1]]),
    "labels": np.array([0.0, 1, 1, 0, 0, 1]),
    "square": np.array([[4.0, 1], [1, 3]]),
    "identity": np.eye(2),
    "stack": np.ones((3, 2, 2)),
    "vector": np.array([1.0, 2]),
    "indices": np.array([1, 0]),
    "mask": np.array([True, False]),
}


def without_help(described):
    return {field: value for field, value in described.items() if field != "help"}


class Caller(raw_client.Context):
    """Calls routines in the context `ac`, on the arrays above and on files in `folder`."""

    def __init__(self, ac, folder):
        super().__init__(ac)
        self.folder, self.numbers = folder, itertools.count()
        self.arrays = {name: ac.send(values) for name, values in ARRAYS.items()}
        self.arrays["keyed"] = ac.send(pd.DataFrame({"x": [1.0, 2], "key": [7, 9]}), id="key")
        np.save(folder / "tall.npy", ARRAYS["tall"])
        (folder / "pairs.libsvm").write_text("1 1:0.5 2:2\n0 2:3\n")

    def routines(self, library):
        described = self.request("library", name=library, path=None)["routines"]
        return {
            routine["name"]: {
                "pure": routine["pure"],
                "parameters": [without_help(parameter) for parameter in routine["parameters"]],
            }
            for routine in described
        }

    def outputs(self, library, routine, arguments):
        """The name and the type of each output, in order."""
        values = {name: self._value(given) for name, given in arguments.items()}
        call = {"library": library, "routine": routine, "arguments": values}
        answer = self.request("call", id=f"call-{next(self.numbers)}", **call)
        return [f"{output['name']}: {_type(output['value'])}" for output in answer["outputs"]]

    def _value(self, given):
        """A string that starts with $ names an array, and one that starts with / a file."""
        match given:
            case list():
                return {"list": [self._value(item) for item in given]}
            case dict():
                return {"string": json.dumps(given)}
            case str() if given.startswith("$"):
                return {"array": {"id": self.arrays[given[1:]]._stored.id}}
            case str():
                return {"string": f"{self.folder}{given}" if given.startswith("/") else given}
        return {type(given).__name__: given}


def _type(value):
    [(kind, content)] = value.items()
    return f"{content['dtype']} {content['shape']}" if kind == "array" else kind
