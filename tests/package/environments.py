"""Virtual environments outside the checkout, which see none of its programs or variables."""

import os
import re
import shutil
import subprocess
import sys

# What pip needs to reach its index and its cache.
PASSED_ON = re.compile(r"HOME|LANG|TMPDIR|XDG_.*|PIP_.*|.*_(proxy|PROXY)|SSL_.*|.*_CA_BUNDLE")


def link_programs(folder, *names):
    """Makes a folder for `PATH` that has only these programs."""
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).symlink_to(shutil.which(name))
    return folder


class Environment:
    """An empty virtual environment in `prefix`. It is never activated, and `PATH` starts empty."""

    def __init__(self, folder):
        self.folder = folder
        self.prefix = folder / "venv"
        self.path = link_programs(folder / "path")
        self.environment = {k: v for k, v in os.environ.items() if PASSED_ON.fullmatch(k)}
        self.environment["PATH"] = str(self.path)
        self.run(sys.executable, "-m", "venv", self.prefix)

    def run(self, *command, cwd=None, timeout=300, **variables):
        """Returns what the command prints. It must succeed."""
        ran = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.folder,
            env=self.environment | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def python(self, code, *arguments, **options):
        return self.run(self.prefix / "bin" / "python", "-c", code, *arguments, **options)

    def alchemist(self, *arguments, **options):
        return self.run(self.prefix / "bin" / "alchemist", *arguments, **options)

    def install(self, requirement, **options):
        self.run(self.prefix / "bin" / "pip", "install", "--no-compile", requirement, **options)

    def allow_spark(self):
        """Puts Java on `PATH`, with what Spark's scripts call."""
        link_programs(self.path, "bash", "dirname", "java", "rm")
        self.environment["SPARK_LOCAL_IP"] = "127.0.0.1"
        self.environment["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
