"""CSV and TSV on several ranks. The parser's own cases are in `libraries/formats/tests`."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest

import alchemist
from file_checks import assert_refused, assert_same, assert_selections

RNG = np.random.default_rng(0)


def lines_of(values, delimiter=","):
    return [delimiter.join(map(repr, row)) for row in values.tolist()]


def refusal(ac, path, **options):
    with pytest.raises(alchemist.InputError) as caught:
        ac.read(path, **options)
    return str(caught.value)


def test_text_as_people_save_it_gives_the_clean_table(ac, tmp_path):
    values = RNG.normal(size=(23, 3))
    clean = "\n".join(["größe,b,c", *lines_of(values)])
    german = "sep=;\r\nMessung;;\r\n;;\r\n" + clean.replace(",", ";").replace(".", ",")
    for name, content in {
        "bom.csv": ("\ufeff" + clean.replace("\n", "\r\n")).encode(),
        "mac.CSV": clean.replace("\n", "\r").encode("cp1252"),
        "german.csv": (german + "\r\n;;\r\n").encode("cp1252"),
        "unicode.txt": clean.replace(",", "\t").encode("utf-16"),
        "bare.tsv.gz": gzip.compress(clean.replace(",", "\t").encode("utf-16-be")),
        "fortran.dat": clean.replace(",", "   ").replace("e-", "D-").encode(),
    }.items():
        (tmp_path / name).write_bytes(content)
        assert_same(ac.read(tmp_path / name), values)
        assert_same(ac.read(tmp_path / name, columns="größe"), values[:, 0])


def test_rows_and_columns_are_counted_through_the_files(ac, tmp_path):
    values = RNG.normal(size=(40, 5))
    parts = np.split(values, [0, 1, 17, 18])
    for number, part in enumerate(parts):
        order = RNG.permutation(5) if number > 1 else np.arange(5)
        text = "\n\n".join([",".join("abcde"[i] for i in order), *lines_of(part[:, order])])
        name, pack = (
            (f"{number}.csv.gz", gzip.compress) if number == 2 else (f"{number}.csv", bytes)
        )
        (tmp_path / name).write_bytes(pack(text.encode()))
    (tmp_path / "9.csv").touch()
    assert_selections(ac, tmp_path, values)
    (tmp_path / "9.csv").write_text("a,b,c,d,e,f\n1,2,3,4,5,6\n")
    assert "9.csv: it has 6 columns, but the first file has 5" in refusal(ac, tmp_path)
    assert_same(ac.read(tmp_path, columns="b"), [*values[:, 1], 2])


def test_quoted_line_ends_may_cross_any_boundary(ac, tmp_path):
    # Each line within the quotes is a valid row, so a rank that starts there sees nothing wrong.
    keys = [f"{i}\n" + "".join(f"k{i}-{j},-1\r\n" for j in range(9 * i)) + '"x' for i in range(7)]
    with open(tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows([("key", "v"), *zip(keys, range(7), strict=True)])
    array = ac.read(tmp_path / "a.csv", id="key")
    assert_same(array, np.arange(7)[:, None])
    assert list(array.keys) == keys
    assert list(ac.read(tmp_path / "a.csv", id="key", rows=[5, -1, 0]).keys) == [
        keys[i] for i in (5, -1, 0)
    ]


@pytest.fixture(scope="module")
def long_lines():
    """Several blocks for each of four ranks."""
    values = RNG.integers(10**11, size=(60_000, 4))
    values[:, 0] = np.arange(len(values))
    return values, ["id,a,b,c", *lines_of(values)]


@pytest.mark.parametrize(
    "pack", [bytes, lambda text: gzip.compress(text, 1)], ids=["plain", "gzip"]
)
def test_long_files_keep_their_order_and_the_first_error(ac, tmp_path, long_lines, pack):
    (values, lines), path = long_lines, tmp_path / "a.csv"
    path.write_bytes(pack("\r\n".join(lines).encode()))
    assert_same(ac.read(path), values)
    assert_same(ac.read(path, rows=slice(45_000, 7, -9001)), values[45_000:7:-9001])
    flawed = [*lines[:41_000], "7,1,x,3", *lines[41_000:], "8,9"]
    path.write_bytes(pack("\r\n".join(flawed).encode()))
    expected = f"{path}: line 41001, column 2: in 'b', 'x' is not a number"
    assert refusal(ac, path) == refusal(ac, path, rows=slice(None, None, -1)) == expected
    assert_same(ac.read(path, rows=slice(20_000)), values[:20_000])


def test_the_last_row_can_change_the_types(two, tmp_path, long_lines):
    (values, lines), path = long_lines, tmp_path / "a.csv"
    path.write_text("\n".join([*lines, "007,NA,0.5,1"]))
    array = two.read(path, id="id")
    assert_same(array, np.vstack([values[:, 1:], [np.nan, 0.5, 1]]))
    assert list(array.keys[-2:]) == ["59999", "007"]


def test_a_file_of_several_panels_is_read_whole(two, tmp_path):
    (tmp_path / "a.csv").write_text(("1," * 999 + "2\n" + "3," * 999 + "4\n") * 600)
    assert_same(two.read(tmp_path / "a.csv"), np.tile([[1] * 999 + [2], [3] * 999 + [4]], (600, 1)))


def test_types_and_keys_are_those_of_a_send(two, tmp_path):
    table = pd.DataFrame(
        {
            "k": [5, -3, 2**62],
            "note": ['a, "b"', "c\nd", ""],
            "n": [1, 2**53 + 1, -7],
            "x": [1.0, 2.0, 3.0],
            "flag": [True, False, True],
            "gap": pd.array([1, None, 3]),
        }
    )
    table.to_csv(tmp_path / "a.csv")
    for columns in ["n", ["x"], "flag", ["n", "flag"], ["gap", "n", "gap"], ["k", "n"]]:
        sent = two.send(table, columns=columns, id="k", nulls="nan")
        read = two.read(tmp_path / "a.csv", columns=columns, id="k")
        assert_same(read, sent.to_numpy())
        np.testing.assert_array_equal(read.keys, sent.keys, strict=True)
    assert "line 2, column 2: in 'note'" in refusal(two, tmp_path / "a.csv")


def test_each_refusal_names_an_option_that_works(two, tmp_path):
    path = tmp_path / "a.csv"
    for text, advice, options, expected in [
        ("a;b\n1,234;5\n", 'decimal=","', {"decimal": ","}, [[1.234, 5]]),
        ("0,1\n0.5,2.5\n", "header=True", {"header": True}, [[0.5, 2.5]]),
        ("1,x\n2,3\n", "skip_rows=1", {"skip_rows": 1}, [[2, 3]]),
        ("a:b\n2:3\n", "delimiter", {"delimiter": ":"}, [[2, 3]]),
        ("ann,1\nbob,2\n", "as id", {"id": 0}, [[1], [2]]),
    ]:
        path.write_text(text)
        assert advice in refusal(two, path)
        assert_same(two.read(path, **options), expected)
    path.write_text("k,v\na,1\nb,2\nTotal,3\n")
    assert "rows=slice(0, None)" in refusal(two, path, id="k")
    assert_same(two.read(path, id="k", rows=slice(0, None)), [[1], [2], [3]])


def test_empty_and_cut_off_files_are_refused(two, tmp_path, long_lines):
    path = tmp_path / "a.csv"
    path.touch()
    assert "empty" in refusal(two, path)
    path.write_bytes(gzip.compress("\n".join(long_lines[1]).encode(), 1)[:-5000])
    assert "the gzip data is cut off" in refusal(two, path)
    path.write_text('a,b\n1,"x\n2,y\n3,z\n')
    assert "line 2: a quote is never closed" in refusal(two, path, rows=slice(1, None), columns="a")
    path.write_text("a,b\n")
    assert two.read(path).shape == (0, 2)
    path.write_text("k,v\na,1\na,2\n")
    assert "'a'" in refusal(two, path, id="k").replace('"', "'")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz"])
def test_written_values_read_back_exactly(ac, tmp_path, name):
    floats = RNG.normal(size=(9, 5)) * 10.0 ** RNG.integers(-300, 300, (9, 5))
    floats[0] = [np.nan, np.inf, -np.inf, -0.0, 5e-324]
    singles, wide = RNG.normal(size=(3, 2)).astype(np.float32), RNG.integers(99, size=(3, 40_000))
    path, delimiter = tmp_path / name, "," if name.endswith("csv") else "\t"
    for values in [floats, singles, wide, np.array([np.nan, 1.0]), floats > 0]:
        ac.send(values).write(path, overwrite=True)
        expected = values.reshape(len(values), -1).astype(
            float if values.dtype.kind == "f" else int
        )
        assert_same(ac.read(path), expected)
        np.testing.assert_array_equal(np.loadtxt(path, delimiter=delimiter, ndmin=2), expected)
    ac.send(floats).write(path, overwrite=True)
    table = pd.read_csv(path, sep=delimiter, header=None)
    np.testing.assert_array_equal(table, floats)


def test_text_keys_stay_text_in_a_spreadsheet_and_come_back(ac, tmp_path):
    risky = ["=1+1", "+a", "-a", "@a", " =a", "\tx", "007", "7", "1e5", "1/2", "SEPT2", "TRUE", ""]
    plain = ["ann", "'t Hooft", "a,b", 'say "x"', "two\nlines", " padded ", "NA", "3M", "é"]
    keys, path = [*risky, "'007", *plain], tmp_path / "a.csv"
    values = RNG.normal(size=(len(keys), 2))
    ac.send(pd.DataFrame(values).assign(name=keys), id="name").write(path)
    with open(path, newline="", encoding="utf-8") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["name", *(f"'{key}" for key in risky), "''007", *plain]
    array = ac.read(path, id="name")
    assert_same(array, values)
    assert list(array.keys) == keys


def test_a_third_axis_is_not_written(two, tmp_path):
    with pytest.raises(alchemist.InputError, match="3 axes"):
        two.send(np.ones((2, 2, 2))).write(tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())


def test_rows_of_very_unequal_length_are_shared_evenly(two, tmp_path):
    path, short, long = tmp_path / "a.csv", "0," * 99 + "0\n", " " * 900_000 + "1," * 99 + "1\n"
    path.write_text(short * 4000 + long)
    before = [worker["memory_used"] for worker in two.status()["workers"]]
    a = two.read(path)
    after = [worker["memory_used"] for worker in two.status()["workers"]]
    assert max(np.subtract(after, before)) < 0.55 * 4001 * 800
    assert_same(a, np.repeat([0, 1], [400_000, 100]).reshape(-1, 100))


def test_one_column_is_not_misread(two, tmp_path):
    (tmp_path / "a.tsv").write_text("1,5\n2,25\n")
    assert_same(two.read(tmp_path / "a.tsv"), [[1.5], [2.25]])
    (tmp_path / "a.csv").write_text("A title\nx\n1\n2\n")
    assert_refused(two, tmp_path / "a.csv", "line 2.*skip_rows")
    assert_same(two.read(tmp_path / "a.csv", skip_rows=1), [[1], [2]])
