"""A Spark ML estimator whose fit is one call of a routine, in this process's context."""

import contextlib
import inspect
import re
import warnings
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pyspark.ml import Estimator, Model
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from alchemist._calls import bundled
from alchemist._handle.array import Array
from alchemist._recovery import current
from alchemist._send import send
from alchemist._spark.translation import Translation

M = TypeVar("M", bound=Model)


class Stage(Estimator[M], DefaultParamsReadable[Any], DefaultParamsWritable):
    """Takes the signature and setters of `_peer`, and gives a `_model`.

    It does not derive from its peer, since a `Pipeline` would then save it as the peer's class in
    the JVM, and what was loaded would be fitted by Spark.
    """

    _peer: ClassVar[type[Any]]
    _model: ClassVar[type[Any]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_peer" in vars(cls):
            for name in filter(re.compile("set[A-Z]").match, dir(cls._peer)):
                setattr(cls, name, vars(cls).get(name, getattr(cls._peer, name)))
            cls.__signature__ = inspect.signature(cls._peer)  # type: ignore[attr-defined]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**{name: value for name, value in params.items() if value is not None})

    if TYPE_CHECKING:

        def __getattr__(self, setter: str) -> Any: ...

    def _fit(self, dataset: DataFrame) -> M:
        translation = Translation(self, self._model, dataset)
        plan = translation.plan(width=0)
        with contextlib.ExitStack() as frees:
            sent = send(current(), dataset, plan.columns, None, "error", None)
            for array in sent:
                frees.callback(array.free)
            arguments = translation.plan(width=sent[0].shape[1]).arguments
            arguments |= zip(plan.columns, sent, strict=True)
            outputs = bundled("ml", plan.routine, **arguments)
            for name, output in outputs.items():
                if isinstance(output, Array):
                    frees.callback(output.free)
                    outputs[name] = output.to_numpy() if name in plan.outputs else None
        if not outputs.get("converged", True):
            warnings.warn(plan.unconverged, RuntimeWarning, stacklevel=3)
        model: M = translation.model([outputs[name] for name in plan.outputs])
        return self._copyValues(model)
