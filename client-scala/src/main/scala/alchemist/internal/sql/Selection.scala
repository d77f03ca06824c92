package alchemist.internal.sql

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types._
import org.apache.spark.sql.{DataFrame, Dataset}

import alchemist.InputException
import alchemist.internal.control.Dtype
import alchemist.internal.transfer.{BadRow, Labels, Layout, Target}

/** The columns of one array: by default all but the key. A `bare` number column has one axis. */
private[alchemist] final case class Wanted(columns: Option[Seq[String]], bare: Boolean)

/** What to take from a DataFrame, checked against its schema before any job runs. */
private[sql] final class Selection(
    source: Dataset[_],
    wanted: Seq[Wanted],
    id: Option[String],
    nulls: String,
    sparse: Option[Boolean]
) {
  import Selection._

  if (!Seq("error", "nan", "drop").contains(nulls)) {
    throw new InputException(s"""nulls is "$nulls"; it must be "error", "nan" or "drop"""")
  }

  private val schema = source.schema
  private val positionsByName = schema.indices.groupBy(schema(_).name)
  private val key = id.map(position)
  private val chosen = wanted.toVector.map {
    _.columns.fold(schema.indices.filterNot(key.contains).toVector)(_.toVector.map(position))
  }
  private val needed = (chosen.flatten ++ key).distinct.sorted
  private val ordinal = needed.zipWithIndex.toMap
  private val labels =
    key.fold[Labels[InternalRow]](Labels.Absent())(i => keys(schema(i), ordinal(i)))
  private val dtypes = chosen.map(positions => commonDtype(positions.map(schema(_))))

  /** The needed columns alone, so that Spark reads no others. */
  def pruned: DataFrame =
    if (schema.map(_.name.toLowerCase).distinct.size == schema.size) {
      source.select(needed.map(i => col(s"`${schema(i).name.replace("`", "``")}`")): _*)
    } else source.toDF(schema.indices.map(i => s"c$i"): _*).select(needed.map(i => col(s"c$i")): _*)

  /** How to read the rows of `pruned`. `widths` may declare those of the layout's fields. */
  def layout(widths: Seq[Int] = Nil): Layout[InternalRow] = {
    val remaining = widths.iterator
    val fields = chosen.zip(dtypes).map { case (positions, dtype) =>
      runs(positions).map(field(_, dtype, if (remaining.hasNext) Some(remaining.next()) else None))
    }
    val targets = wanted.indices.toVector.map { t =>
      val flat = wanted(t).bare && chosen(t).map(isNumber) == Seq(true)
      Target[InternalRow](dtypes(t), fields(t), flat)
    }
    Layout(targets, labels, complete(if (nulls == "drop") fields.flatten else Nil), None, sparse)
  }

  private def isNumber(position: Int) = Numbers.dtypeOf(schema(position).dataType).isDefined

  /** Groups neighbouring number columns of one type. */
  private def runs(positions: Seq[Int]): Vector[Vector[Int]] = {
    val found = ArrayBuffer.empty[Vector[Int]]
    for (i <- positions) {
      val continues =
        found.lastOption.exists(run => schema(run.head).dataType == schema(i).dataType)
      if (continues && isNumber(i)) found(found.size - 1) :+= i else found += Vector(i)
    }
    found.toVector
  }

  private def field(run: Vector[Int], dtype: Dtype, width: Option[Int]): ColumnField = {
    val (column, nan) = (schema(run.head), nulls == "nan")
    column.dataType match {
      case number if isNumber(run.head) =>
        val names = run.map(schema(_).name).toArray
        new NumberColumns(names, run.map(ordinal).toArray, new Numbers(number, dtype), nan)
      case ArrayType(element, _) =>
        new ArrayColumn(column.name, ordinal(run.head), width, new Numbers(element, dtype), nan)
      case _ => new VectorColumn(column.name, ordinal(run.head), width, nan)
    }
  }

  private def commonDtype(columns: Seq[StructField]): Dtype =
    columns.map(dtypeOf).distinct match {
      case Seq(Dtype.Float32) => Dtype.Float32
      case Seq(only) if nulls != "nan" || !columns.exists(mayHoldNull) => only
      case _ => Dtype.Float64
    }

  /** As in Spark, the case of a name counts only if the session says so. */
  private def position(name: String): Int = {
    def ignoresCase = !source.sparkSession.conf.get("spark.sql.caseSensitive").toBoolean
    def alike = schema.indices.filter(i => ignoresCase && schema(i).name.equalsIgnoreCase(name))
    positionsByName.getOrElse(name, alike) match {
      case Seq(only) => only
      case Seq() =>
        val names = schema.take(NamesInAMessage).map(column => s"'${column.name}'") ++
          Seq("…").filter(_ => schema.size > NamesInAMessage)
        val listed = if (names.isEmpty) "none" else names.mkString(", ")
        throw new InputException(s"there is no column '$name'; the DataFrame has $listed")
      case many =>
        throw new InputException(s"${many.size} columns are named '$name'; rename all but one")
    }
  }
}

/** Its functions go to the executors, so they are made here, where they capture no DataFrame. */
private object Selection {
  private val NamesInAMessage = 20

  private def dtypeOf(column: StructField): Dtype = {
    val found = column.dataType match {
      case ArrayType(element, _) => Numbers.dtypeOf(element)
      case other =>
        if (StoredVector.isTypeOf(other)) Some(Dtype.Float64) else Numbers.dtypeOf(other)
    }
    found.getOrElse {
      throw new InputException(
        s"column '${column.name}' holds ${column.dataType.simpleString}, not numbers; " +
          "convert it or leave it out"
      )
    }
  }

  private def mayHoldNull(column: StructField): Boolean =
    column.nullable || PartialFunction.cond(column.dataType) { case ArrayType(_, nulls) => nulls }

  private def keys(column: StructField, ordinal: Int): Labels[InternalRow] = {
    val name = column.name
    def present(row: InternalRow) =
      if (!row.isNullAt(ordinal)) row
      else throw BadRow(s"has a null key in column '$name'; every row needs a key of its own")
    column.dataType match {
      case _: StringType => Labels.StringKeys(name, present(_).getUTF8String(ordinal).getBytes)
      case integer if Numbers.dtypeOf(integer).contains(Dtype.Int64) =>
        val read = Numbers.integers(integer)
        Labels.IntegerKeys(name, row => read(present(row), ordinal))
      case other =>
        throw new InputException(
          s"the key column '$name' holds ${other.simpleString}; keys must be integers or strings"
        )
    }
  }

  private def complete(fields: Seq[ColumnField]): InternalRow => Boolean =
    if (fields.isEmpty) _ => true else row => !fields.exists(_.hasNull(row))
}
