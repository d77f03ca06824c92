package alchemist.internal.sql

import org.apache.spark.ml.attribute.AttributeGroup
import org.apache.spark.ml.linalg.SQLDataTypes
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{GenericInternalRow, UnsafeArrayData}
import org.apache.spark.sql.types._
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

import alchemist.InputException
import alchemist.internal.control.{Dtype, Fetchable}
import alchemist.internal.transfer.{Block, Download, Pattern}

/** Fetches arrays as DataFrames. Spark keeps blocks, and makes rows of them when asked. */
private[alchemist] object FrameSink {

  /** Each stored row's key or position, and in `column` its vector, or its number if it has one axis. */
  def fetch(
      spark: SparkSession,
      array: Fetchable,
      column: String,
      streaming: Boolean
  ): DataFrame = {
    val description = array.description
    val label = description.keys.fold("index")(_.name)
    if (column == null || column.isEmpty) throw new InputException("column must be a name")
    if (column.equalsIgnoreCase(label)) {
      throw new InputException(s"the rows' labels are in the column '$label'; pass another column")
    }
    val blocks = Download.distributed(spark.sparkContext, array, streaming, keyed = true)
    val labelType = if (description.keys.exists(_.isText)) StringType else LongType
    val values =
      if (description.shape.size > 1) vectorField(column, description.columns.toInt)
      else StructField(column, numberType(Dtype.named(description.dtype)), nullable = false)
    val valueType = values.dataType
    val schema = StructType(Seq(StructField(label, labelType, nullable = false), values))
    frame(spark, blocks.flatMap(rows(_, valueType)), schema)
  }

  /** The session in use, or else a new one: Spark puts it on the one running context. */
  def activeSession(): SparkSession = SparkSession.builder().getOrCreate()

  /** With its size, which spares Spark ML a job to find it. */
  private def vectorField(name: String, size: Int): StructField =
    if (size > 0) new AttributeGroup(name, size).toStructField()
    else StructField(name, SQLDataTypes.VectorType, nullable = false)

  private def numberType(dtype: Dtype): DataType = dtype match {
    case Dtype.Float32 => FloatType
    case Dtype.Int64 => LongType
    case Dtype.Bool => BooleanType
    case _ => DoubleType
  }

  /** One row object serves for all, as Spark's scans allow. */
  private def rows(block: Block, valueType: DataType): Iterator[InternalRow] = {
    val label: Int => Any = (block.textKeys, block.integerKeys) match {
      case (Some(keys), _) =>
        i => UTF8String.fromBytes(keys.utf8, keys.start(i), keys.start(i + 1) - keys.start(i))
      case (_, Some(keys)) => keys(_)
      case _ => block.position(_)
    }
    val value: Int => Any = (valueType, block.integers) match {
      case (LongType, Some(integers)) => integers(_)
      case (DoubleType, _) => block.values(_)
      case (FloatType, _) => block.values(_).toFloat
      case (BooleanType, _) => block.values(_) != 0
      case _ => block.pattern.fold(vectors(block))(sparseVectors(block, _))
    }
    val row = new GenericInternalRow(2)
    Iterator.tabulate(block.rows) { i =>
      row.update(0, label(i))
      row.update(1, value(i))
      row
    }
  }

  /** Spark copies an array in bulk only if it is packed, so each row passes through one that is. */
  private def vectors(block: Block): Int => InternalRow = {
    val packed = UnsafeArrayData.fromPrimitiveArray(new Array[Double](block.columns))
    val start = packed.getBaseOffset + UnsafeArrayData.calculateHeaderPortionInBytes(block.columns)
    val bytes = 8L * block.columns
    val vector = new GenericInternalRow(StoredVector.Parts)
    vector.update(StoredVector.Kind, StoredVector.Dense)
    vector.update(StoredVector.Values, packed)
    i => {
      // In bounds: `i` is a row of the block, and `packed` has room for one.
      val from = Platform.DOUBLE_ARRAY_OFFSET + i * bytes
      Platform.copyMemory(block.values, from, packed.getBaseObject, start, bytes)
      vector
    }
  }

  private def sparseVectors(block: Block, pattern: Pattern): Int => InternalRow = {
    val vector = new GenericInternalRow(StoredVector.Parts)
    vector.update(StoredVector.Kind, StoredVector.Sparse)
    vector.update(StoredVector.Size, block.columns)
    i => {
      val (from, until) = (block.rowStart(i), block.rowStart(i + 1))
      vector.update(
        StoredVector.Indices,
        UnsafeArrayData.fromPrimitiveArray(pattern.columns.slice(from, until))
      )
      vector.update(
        StoredVector.Values,
        UnsafeArrayData.fromPrimitiveArray(block.values.slice(from, until))
      )
      vector
    }
  }

  /** By reflection, as the method is private to Spark, and in another class from Spark 4 on. */
  private def frame(spark: SparkSession, rows: RDD[InternalRow], schema: StructType): DataFrame =
    spark.getClass
      .getMethod("internalCreateDataFrame", classOf[RDD[_]], classOf[StructType], classOf[Boolean])
      .invoke(spark, rows, schema, Boolean.box(false))
      .asInstanceOf[DataFrame]
}
