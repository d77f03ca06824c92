"""The wheel, in an empty virtual environment with no compiler, MPI or conda on PATH."""

import re
import subprocess
import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

import alchemist
from harness import ROOT
from package.jobs import SVD, check_pyspark_job, check_svd

# The first test to run also builds and installs.
pytestmark = pytest.mark.timeout(900)

READ = """
import sys, alchemist, numpy as np
with alchemist.connect(workers=2) as ac:
    for file in sys.argv[2:]:
        np.testing.assert_array_equal(ac.read(file, "a").to_numpy(), np.load(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def files(portable, tmp_path_factory):
    """An array as .npy, then as HDF5 and as netCDF under each filter that the wheel carries."""
    folder = tmp_path_factory.mktemp("files")
    a = np.arange(6000.0).reshape(300, 20)
    np.save(folder / "a.npy", a)
    with h5py.File(folder / "gzip.h5", "w") as file:
        file.create_dataset("a", data=a, compression="gzip")
    for compression in ["zlib", "zstd", "bzip2", "blosc_lz4"]:
        with netCDF4.Dataset(folder / f"{compression}.nc", "w") as file:
            axes = [file.createDimension(*each) for each in zip("yx", a.shape, strict=True)]
            file.createVariable("a", "f8", axes, compression=compression)[:] = a
    return [folder / "a.npy", folder / "gzip.h5", *folder.glob("*.nc")]


def test_the_wheel_alone_runs_an_svd(installed):
    check_svd(installed)


def test_doctor_finds_no_problem(installed):
    assert "No problems found" in installed.alchemist("doctor")


def test_files_are_read_and_every_process_loads_the_environments_libraries(
    installed, files, tmp_path
):
    # The loader's log also covers alchemist-hdf, which is gone before its maps could be read.
    trace = f"import os; os.environ.update(LD_DEBUG='files', LD_DEBUG_OUTPUT='{tmp_path}/log')"
    installed.python(trace + SVD + READ, *files)
    logs = "".join(log.read_text() for log in tmp_path.iterdir())
    loaded = {Path(path).resolve() for path in re.findall(r"calling init: (/.*)", logs)}
    own = {path.name.partition(".")[0] for path in loaded if path.is_relative_to(installed.prefix)}
    assert {"libmpi", "libopenblas", "libscalapack", "libhdf5", "lib__nch5zstd"} <= own
    foreign = {path for path in loaded if not path.is_relative_to(installed.prefix)}
    assert not [path for path in foreign if path.is_relative_to(ROOT)]
    # PyPI's MPICH may add the drivers of the host's networks.
    assert not own & {path.name.partition(".")[0] for path in foreign}


def test_no_file_names_the_prefix_of_the_build(portable):
    prefix = bytes(ROOT / "build" / "env")
    with zipfile.ZipFile(portable) as archive:
        assert not [name for name in archive.namelist() if prefix in archive.read(name)]


def test_the_tag_names_the_newest_glibc_that_is_needed(portable, installed):
    native = [*installed.prefix.glob("bin/alchemist*")]
    native += installed.prefix.glob("lib/alchemist/**/*.so*")
    listing = subprocess.run(["readelf", "--version-info", *native], capture_output=True, text=True)
    newest = max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", listing.stdout)))
    assert f"-py3-none-manylinux_2_{newest}_" in portable.name


def test_others_code_comes_with_its_licences(portable, installed):
    (folder,) = installed.prefix.glob("lib/*/site-packages/alchemist_mpi-*/licenses/third-party")
    listed = re.findall(r"^library (\S+)", (folder / "NOTICE").read_text(), re.MULTILINE)
    assert {"libopenblas", "scalapack", "libgfortran5", "hdf5", "libnetcdf"} <= set(listed)
    for name in listed:
        assert any((folder / "libraries" / name).iterdir()), name
    assert any(folder.glob("crates/tokio-1*/LICENSE"))


def test_the_flags_for_a_plugin_name_the_headers_in_the_environment(portable, installed):
    flags = installed.alchemist("config", "--cflags").split()
    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    assert all(folder.is_relative_to(installed.prefix) for folder in folders)
    for header in ["alchemist.h", "mpi.h"]:
        assert any((folder / header).is_file() for folder in folders), header


def test_every_part_has_one_version(wheel, installed):
    versions = {
        "wheel": wheel.name.split("-")[1],
        "server": installed.alchemist("--version").split()[1],
        "client": installed.python("import alchemist; print(alchemist.__version__)").strip(),
    }
    for spark in ["3.5", "4"]:
        with zipfile.ZipFile(installed.alchemist("jar", "--spark", spark).strip()) as jar:
            properties = jar.read("META-INF/maven/alchemist/alchemist/pom.properties").decode()
        versions[f"jar for Spark {spark}"] = re.search(r"version=(.*)", properties)[1]
    assert versions == dict.fromkeys(versions, alchemist.__version__)


def test_the_spark_extra_runs_the_pyspark_job(with_spark):
    check_pyspark_job(with_spark)
