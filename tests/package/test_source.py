"""The source package, and pip's builds from it and from the repository."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import alchemist
from harness import ROOT
from package.environments import Environment, link_programs
from package.jobs import check_pyspark_job, check_svd

pytestmark = pytest.mark.timeout(900)

BUILD_SECONDS = 3000


@pytest.fixture
def sdist(dist):
    return dist / f"alchemist_mpi-{alchemist.__version__}.tar.gz"


@pytest.fixture
def source(sdist, tmp_path):
    shutil.unpack_archive(sdist, tmp_path)
    return tmp_path / sdist.name.removesuffix(".tar.gz")


@pytest.fixture
def repository():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a Git checkout")
    return ROOT


def refusal(source, *programs):
    """What pip says when it fails to build `source` with only these programs on PATH."""
    pip = [ROOT / "build" / "packaging" / "bin" / "python", "-m", "pip"]
    ran = subprocess.run(
        [*pip, "wheel", "--no-build-isolation", "--no-index", "--no-deps", source],
        cwd=source.parent,
        env={"PATH": str(link_programs(source.parent / "path", *programs))},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ran.returncode != 0
    return ran.stdout + ran.stderr


def test_the_packages_are_a_wheel_a_source_package_and_two_jars(dist, sdist):
    others = {file.name for file in dist.iterdir() if file.suffix != ".whl"}
    assert others == {sdist.name, "alchemist-spark3.5.jar", "alchemist-spark4.jar"}
    assert len([*dist.glob("*.whl")]) == 1


def test_the_source_package_has_all_sources_and_nothing_built(source, repository):
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    known = set(subprocess.check_output(listed, cwd=repository, text=True).splitlines())
    tracked = subprocess.check_output(listed[:3], cwd=repository, text=True).splitlines()
    packed = {str(file.relative_to(source)) for file in source.rglob("*") if file.is_file()}
    assert packed - known == {"PKG-INFO"}
    assert {name for name in tracked if name[0] != "." and (ROOT / name).exists()} <= packed


@pytest.mark.parametrize("programs", [["bash"], ["bash", "cc", "cmp", "find", "sed", "sort"]])
def test_every_missing_build_tool_is_named_with_how_to_get_it(source, programs):
    said = refusal(source, *programs)
    for tool, how in {
        "cargo": "rustup",
        "cc": "build-essential",
        "javac": "jdk",
        "mvn": "apt install maven",
        "mpicc": "libopenmpi-dev",
        "flock": "util-linux",
        "netCDF": "NETCDF_DIR",
    }.items():
        lines = [line for line in said.splitlines() if line.strip().startswith(tool)]
        assert [how in line for line in lines] == ([] if tool in programs else [True]), said
    assert "micromamba" in said
    assert not (source / "build").exists()


@pytest.mark.parametrize("file", ["client-scala/pom.xml", "client-py/src/alchemist/__init__.py"])
def test_a_part_with_another_version_is_refused(source, file):
    (source / file).write_text((source / file).read_text().replace(alchemist.__version__, "9.8.7"))
    assert f"version {alchemist.__version__}, but {file} has 9.8.7" in refusal(source)


def build_and_install(requirement, folder, **variables):
    """Has pip build with the user's tools, but nothing that scripts/env adds."""
    environment = Environment(folder)
    added = subprocess.check_output(["bash", "-c", ". build/activate; env -0"], cwd=ROOT, env={})
    names = {entry.partition(b"=")[0].decode() for entry in added.split(b"\0")}
    own = {name: value for name, value in os.environ.items() if name not in names}
    path = [each for each in os.get_exec_path() if not Path(each).is_relative_to(sys.prefix)]
    own |= {"PATH": os.pathsep.join(path), **variables}
    environment.install(requirement, timeout=BUILD_SECONDS, **own)
    return environment


@pytest.mark.large
@pytest.mark.timeout(BUILD_SECONDS + 600)
def test_pip_builds_the_repository_and_the_jobs_run(repository, tmp_path):
    environment = build_and_install(f"git+file://{repository}", tmp_path)
    check_svd(environment)
    environment.install("pyspark<5")
    environment.allow_spark()
    check_pyspark_job(environment)


@pytest.mark.large
@pytest.mark.timeout(BUILD_SECONDS + 600)
def test_the_source_package_built_on_the_systems_mpi_uses_that(sdist, tmp_path):
    if not shutil.which("mpicc", path=os.defpath):
        pytest.skip("the system has no MPI; docs/install.md lists Debian's packages")
    environment = build_and_install(sdist, tmp_path, ALCHEMIST_SETUP="system")
    assert not [*environment.prefix.glob("lib/libmpi*")]
    assert not (environment.prefix / "lib" / "alchemist" / "native").exists()
    environment.environment["PATH"] = os.defpath
    check_svd(environment)
    assert "No problems found" in environment.alchemist("doctor")
