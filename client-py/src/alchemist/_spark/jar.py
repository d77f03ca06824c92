"""Makes the client's jar available to a running driver and its executors."""

import os
import subprocess
import threading
import weakref
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from alchemist import __version__
from alchemist._errors import AlchemistError, InputError
from alchemist._program import find_program

BRIDGE = "alchemist.internal.python.Bridge"

# By the versions of Spark and Scala: what `alchemist jar --spark` calls them.
_BUILDS = {("3.5", "2.12"): "3.5", ("4", "2.13"): "4"}
_BY_HAND = "start Spark with --jars and the jar that `alchemist jar --spark 3.5|4` names"

_attaching = threading.Lock()
_supplied: weakref.WeakSet[Any] = weakref.WeakSet()


def attach(sc: Any) -> None:
    """Does what `--jars` would have, unless that or an earlier call has."""
    with _attaching:
        # The driver's class loader outlives a SparkContext, but the executors' list does not.
        jar = _loaded_from(sc) or _load(sc, _bundled(_build(sc)))
        _check_version(sc, jar)
        listed = sc._jsc.sc().listJars().mkString("\n").splitlines()
        if jar.name not in (unquote(url).rpartition("/")[2] for url in listed):
            sc._jsc.addJar(jar.as_uri())


def supply(spark: Any) -> None:
    """Gives the jar to a session of Spark Connect 4, once."""
    with _attaching:
        if spark.client not in _supplied:
            spark.addArtifacts(str(_bundled("4")))
            _supplied.add(spark.client)


def _check_version(sc: Any, jar: Path) -> None:
    """What this package calls in the jar is private, so any release may change it."""
    if (version := sc._jvm.alchemist.Alchemist.version()) != __version__:
        raise InputError(
            f"Spark has the jar of Alchemist {version} ({jar}), but the Python client is "
            f"{__version__}; restart Spark without that jar, or with the one that this client's "
            "`alchemist jar` names"
        )


def _loaded_from(sc: Any) -> Path | None:
    from py4j.protocol import Py4JJavaError  # A client of Spark Connect may lack it.

    try:
        bridge = sc._jvm.Thread.currentThread().getContextClassLoader().loadClass(BRIDGE)
    except Py4JJavaError:
        return None
    return Path(bridge.getProtectionDomain().getCodeSource().getLocation().toURI().getPath())


def _load(sc: Any, jar: Path) -> Path:
    # Only the loader that all of the driver's threads share lets them read the tasks' results.
    mutable = sc._jvm.org.apache.spark.util.MutableURLClassLoader._java_lang_class
    loader = sc._jvm.Thread.currentThread().getContextClassLoader()
    while loader is not None and not mutable.isInstance(loader):
        loader = loader.getParent()
    if loader is None:
        raise AlchemistError(f"this Spark driver cannot take a jar while it runs; {_BY_HAND}")
    loader.addURL(sc._jvm.java.io.File(str(jar)).toURI().toURL())
    if _loaded_from(sc) is None:
        raise AlchemistError(f"{jar} is not Alchemist's jar; install Alchemist again")
    return jar


def _build(sc: Any) -> str:
    major, minor, *_ = sc.version.split(".")
    scala = ".".join(sc._jvm.scala.util.Properties.versionNumberString().split(".")[:2])
    build = _BUILDS.get((f"{major}.{minor}", scala)) or _BUILDS.get((major, scala))
    if build is None:
        raise InputError(
            f"there is no jar for Spark {sc.version} with Scala {scala}; "
            "use Spark 3.5 with Scala 2.12, or Spark 4"
        )
    return build


def _bundled(build: str) -> Path:
    if (program := find_program()) is None:
        raise AlchemistError(
            "Spark was started without Alchemist's jar, and there is no alchemist program here "
            f"to ask for it; set $ALCHEMIST_BIN to the program, or {_BY_HAND}"
        )
    try:
        command = [program, "jar", "--spark", build]
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise AlchemistError(f"cannot run {program} ({error.strerror}); {_BY_HAND}") from None
    if answer.returncode != 0:
        cause = answer.stderr.decode(errors="replace").strip()
        raise AlchemistError(f"cannot find the jar for Spark {build}: {cause}")
    return Path(os.fsdecode(answer.stdout.rstrip(b"\n"))).absolute()
