"""CSV from Spark's own writer, and to its own reader."""

import numpy as np
import pandas as pd

VALUES = np.array([[0.1, -5e-324], [np.nan, np.inf], [-np.inf, 1.7e308], [1 / 3, 2.0]])
KEYS = ["plain", "a, b", 'say "hi"', "née"]


def test_spark_and_the_workers_read_each_others_csv(classic, start_server, tmp_path):
    with start_server(2, f"--data-dir={tmp_path}").connect() as ac:
        ac.send(VALUES).write(tmp_path / "bare.csv.gz")
        bare = classic.read.csv(str(tmp_path / "bare.csv.gz"), inferSchema=True)
        np.testing.assert_array_equal(np.array(bare.collect()), VALUES, strict=True)

        table = pd.DataFrame(VALUES).assign(key=KEYS)
        ac.send(table, id="key", nulls="nan").write(tmp_path / "keyed.csv")
        schema = "key string, c0 double, c1 double"
        keyed = classic.read.csv(str(tmp_path / "keyed.csv"), schema, header=True, escape='"')
        assert [row.key for row in keyed.collect()] == KEYS

        keyed.repartition(3).write.csv(str(tmp_path / "spark"), header=True)
        back = ac.read(tmp_path / "spark", id="key").to_pandas()
        np.testing.assert_array_equal(back.loc[KEYS], VALUES)
