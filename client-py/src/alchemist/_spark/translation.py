"""Has the Scala stages, in the driver's JVM, turn params into a call and its outputs into a model.

They are reached as Spark ML's own operators are, so this serves Spark Connect too.
"""

import base64
import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pyspark.ml.param import Param, Params
from pyspark.ml.wrapper import JavaEstimator, JavaParams, JavaTransformer
from pyspark.sql import DataFrame
from pyspark.sql.utils import is_remote

from alchemist import __version__
from alchemist._errors import InputError
from alchemist._running_spark import is_connect
from alchemist._spark import jar

# As Py4J and Spark Connect each report it.
_REFUSAL = re.compile(r"alchemist\.InputException[:)] (.*)")


class Plan(NamedTuple):
    """A call of the library `ml`. `columns` has the column for each array, features first."""

    routine: str
    columns: dict[str, str]
    arguments: dict[str, Any]
    outputs: list[str]
    unconverged: str


class Translation:
    """For one fit of `stage`, whose Scala twin is named as its `model` is, less "Model"."""

    def __init__(self, stage: Params, model: type[Any], dataset: DataFrame) -> None:
        if not hasattr(dataset, "sparkSession"):
            raise InputError(f"fit needs a Spark DataFrame, not a {type(dataset).__name__}")
        spark = dataset.sparkSession
        if not is_connect(spark):
            jar.attach(spark.sparkContext)
        elif is_remote() and not spark.version.startswith("3."):
            jar.supply(spark)
        else:
            raise InputError(
                "through Connect, Spark ML needs Spark 4 and a session from "
                "SparkSession.builder.remote(...); use such a session, or a classic one"
            )
        self._uid, self._model, self._dataset = stage.uid, model, dataset
        self._request = {
            "version": __version__,
            "name": model.__name__.removesuffix("Model"),
            "values": _saved(stage._paramMap),
            "defaults": _saved(stage._defaultParamMap),
        }

    def plan(self, width: int) -> Plan:
        """Checks the params and the schema. Only the arguments depend on the features' `width`."""
        planner = _FitPlanner(self._uid, request=[json.dumps(self._request | {"width": width})])
        with _our_errors():
            (column,) = planner.transform(self._dataset).schema
        return Plan(**json.loads(column.metadata["plan"]))

    def model(self, outputs: Sequence[ArrayLike]) -> Any:
        """From the outputs that the plan names, in its order."""
        encoded = [base64.b64encode(np.asarray(each, "<f8").tobytes()).decode() for each in outputs]
        maker = _ModelMaker(self._uid, request=[json.dumps(self._request)], outputs=encoded)
        maker.kind = self._model
        with _our_errors():
            return maker.fit(self._dataset)


class _Operator(JavaParams):
    request: Param[list[str]] = Param(Params._dummy(), "request", "")

    def __init__(self, uid: str, **params: list[str]) -> None:
        super().__init__()
        name = type(self).__name__.lstrip("_")
        self._java_obj = self._new_java_obj(f"alchemist.internal.python.{name}", uid)
        self._resetUid(uid)._set(**params)


class _FitPlanner(_Operator, JavaTransformer):
    pass


class _ModelMaker(_Operator, JavaEstimator[Any]):
    outputs: Param[list[str]] = Param(Params._dummy(), "outputs", "")
    kind: type[Any]

    def _create_model(self, java_model: Any) -> Any:
        return self.kind(java_model)


def _saved(params: Mapping[Param[Any], object]) -> dict[str, str]:
    return {
        param.name: json.dumps(value, default=lambda matrix: None)
        for param, value in params.items()
        if value is not None
    }


@contextlib.contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if refusal := _REFUSAL.search(str(error)):
            raise InputError(refusal[1]) from None
        raise
