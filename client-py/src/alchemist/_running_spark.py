"""Finds the Spark that is running in this process, if any, without importing or starting one."""

import os
import sys
from typing import Any

from alchemist._loaded import is_instance

_CONNECT_SESSIONS = "pyspark.sql.connect.session"


def is_connect(spark: object) -> bool:
    return is_instance(spark, _CONNECT_SESSIONS, "SparkSession")


def running_context() -> Any:
    """The `SparkContext`, or None. PySpark has no public way to ask without starting one."""
    kind = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    context: Any = getattr(kind, "_active_spark_context", None)
    return context if context and context._jsc else None


def classic_session() -> Any:
    """This thread's session on the running context, else the process's, else None."""
    if (context := running_context()) is None or "pyspark.sql" not in sys.modules:
        return None
    kind = sys.modules["pyspark.sql"].SparkSession
    spark = kind.getActiveSession() or kind._instantiatedSession
    return spark if spark and not is_connect(spark) and spark.sparkContext is context else None


def connect_session() -> Any:
    """This thread's session of Spark Connect, else the process's, else None."""
    if (module := sys.modules.get(_CONNECT_SESSIONS)) is None:
        return None
    spark = module.SparkSession.getActiveSession() or module.SparkSession._default_session
    return None if spark is None or spark.is_stopped else spark


def path_setting(name: str) -> str | None:
    """The path in a setting of Spark's. A bare name is also sought among its `--files`."""
    context = running_context()
    if spark := connect_session():
        settings = spark.conf
    elif context:
        settings = spark.conf if (spark := classic_session()) else context.getConf()
    else:
        return None
    path: str | None = settings.get(name, None)
    if context and path and os.sep not in path and not os.path.exists(path):
        shipped: str = sys.modules["pyspark"].SparkFiles.get(path)
        if os.path.exists(shipped):
            return shipped
    return path
