"""What takes the place of PySpark's own classes. See `alchemist.spark.ml`."""

__all__: list[str] = []
