"""Which files a path names, and which the server refuses."""

import os

import h5py
import numpy as np
import pytest

import alchemist
from file_checks import assert_refused, assert_same


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        np.save(file, [value])


def test_lists_patterns_and_folders_give_files_in_their_order(two, tmp_path, monkeypatch):
    folder = tmp_path / "run[1]"
    for name in ["a-2.npy", "a-10.npy", "a-01.npy", "b/a-20.npy"]:
        save(folder / name, int(name[name.index("-") + 1 : -4]))
    for name in ["_SUCCESS", ".a-2.npy.crc", ".hidden.npy", "_temporary/0/a-7.npy"]:
        save(folder / name, -1)
    (folder / "b" / "back").symlink_to(folder)
    monkeypatch.chdir(folder)
    for path, expected in [
        (folder, [1, 2, 10, 20]),
        ("*.npy", [1, 2, 10]),
        ("a-?.npy", [2]),
        ("**/a-2*.npy", [2, 20]),
        (["a-10.npy", folder / "a-[02]*.npy", "a-10.npy"], [10, 1, 2, 10]),
    ]:
        assert_same(two.read(path), expected)
    (folder / "b" / "back").unlink()
    assert_same(two.read("**/*"), [1, 2, 10, 20])


def test_the_format_comes_from_the_argument_the_name_or_the_first_bytes(two, tmp_path):
    save(tmp_path / "bare", 1)
    save(tmp_path / "wrong.h5", 2)
    with h5py.File(tmp_path / "matlab.mat", "w", userblock_size=1024) as file:
        file["x"] = [3]
    assert_same(two.read(tmp_path / "bare"), [1])
    assert_same(two.read(tmp_path / "wrong.h5", format="npy"), [2])
    assert_same(two.read(tmp_path / "matlab.mat"), [3])
    assert_refused(two, tmp_path / "wrong.h5", "is not HDF5")
    with pytest.raises(alchemist.InputError, match="files of one format"):
        two.read(tmp_path)
    (tmp_path / "notes").write_text("hello")
    assert_refused(two, tmp_path / "notes", "pass format")


def test_what_names_no_regular_file_is_refused(two, tmp_path):
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe.npy")
    assert_refused(two, tmp_path / "absent.npy", "no such file")
    assert_refused(two, tmp_path / "*.h5", "matches this pattern")
    assert_refused(two, tmp_path / "empty", "no data files")
    assert_refused(two, tmp_path / "pipe.npy", "not a regular file")


def test_nothing_outside_the_data_folders_is_read_or_written(start_server, tmp_path):
    inside, outside = tmp_path / "inside", tmp_path / "outside"
    save(inside / "folder" / "a.npy", 1)
    save(outside / "secret.npy", 2)
    with h5py.File(outside / "secret.h5", "w") as file:
        file["x"] = np.arange(4.0)
    (inside / "folder" / "b.npy").symlink_to(outside / "secret.npy")
    (inside / "door").symlink_to(outside)
    (inside / "new.npy").symlink_to(outside / "new.npy")
    with h5py.File(inside / "links.h5", "w") as file:
        file["absolute"] = h5py.ExternalLink(outside / "secret.h5", "x")
        file["relative"] = h5py.ExternalLink("../outside/secret.h5", "/")
        file["soft"] = h5py.SoftLink("/relative/x")
        file.create_dataset("raw", (4,), "u1", external=[("door/secret.npy", 0, 4)])
        for name, source in [("virtual", ("../outside/secret.h5", "x")), ("nested", (".", "soft"))]:
            layout = h5py.VirtualLayout((4,), float)
            layout[:] = h5py.VirtualSource(*source, shape=(4,))
            file.create_virtual_dataset(name, layout)
        file["plain"] = [5]
    with start_server(2, f"--data-dir={inside}").connect() as ac:
        for path in ["../outside/secret.npy", "folder", "folder/*", "*/secret.npy", "d*/*.none"]:
            with pytest.raises(alchemist.AccessError, match="--data-dir"):
                ac.read(inside / path)
        for dataset in ["absolute", "relative/x", "soft", "raw", "virtual", "nested"]:
            with pytest.raises(alchemist.AccessError, match="secret"):
                ac.read(inside / "links.h5", dataset)
        with pytest.raises(alchemist.AccessError, match="secret"):
            ac.read(inside / "links.h5", "plain", format="netcdf")
        plain = ac.read(inside / "links.h5", "plain")
        for path in ["../outside/new.npy", "door/new.npy", "new.npy", "folder/b.npy"]:
            with pytest.raises(alchemist.AccessError):
                plain.write(inside / path, overwrite=True)
    assert sorted(os.listdir(outside)) == ["secret.h5", "secret.npy"]
    assert np.load(outside / "secret.npy") == [2]


def test_a_compressed_binary_file_is_refused_as_such(two, tmp_path):
    (tmp_path / "a.h5.gz").write_bytes(b"\x1f\x8b")
    assert_refused(two, tmp_path / "a.h5.gz", "unpack it")
