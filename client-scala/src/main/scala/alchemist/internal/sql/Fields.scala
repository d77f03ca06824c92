package alchemist.internal.sql

import java.nio.ByteBuffer

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.types._

import alchemist.internal.control.Dtype
import alchemist.internal.transfer.{BadRow, Entries, Field}

/** Part of a DataFrame's row. It sends a null as NaN if `nan`, and else refuses the row. */
private[sql] sealed abstract class ColumnField(nan: Boolean) extends Field[InternalRow] {
  def name: String

  def hasNull(row: InternalRow): Boolean

  override def mismatch(width: Int, expected: Int): String =
    s"has ${Field.values(width)} in column '$name', but earlier rows have $expected"

  override def unmeasurable: String =
    s"there are no rows to send, so the length of column '$name' is unknown; send at least one"

  protected final def allowNull(where: => String): Unit = if (!nan) {
    throw BadRow(
      s"""has a null in $where; fill or drop nulls in Spark, or give send nulls="nan" to make """ +
        """them NaN, or nulls="drop" to leave their rows out"""
    )
  }
}

/** Neighbouring number columns of one type, which one loop copies. */
private[sql] final class NumberColumns(
    names: Array[String],
    ordinals: Array[Int],
    numbers: Numbers,
    nan: Boolean
) extends ColumnField(nan) {

  override def name: String = names.head

  override def declared: Option[Int] = Some(ordinals.length)

  override def width(row: InternalRow): Int = ordinals.length

  override def hasNull(row: InternalRow): Boolean = {
    var j = 0
    while (j < ordinals.length && !row.isNullAt(ordinals(j))) j += 1
    j < ordinals.length
  }

  override def write(row: InternalRow, from: Int, until: Int, out: ByteBuffer): Unit = {
    var j = from
    while (j < until) {
      if (row.isNullAt(ordinals(j))) putNull(j, out) else numbers.copy(row, ordinals(j), out)
      j += 1
    }
  }

  private def putNull(j: Int, out: ByteBuffer): Unit = {
    allowNull(s"column '${names(j)}'")
    numbers.putNaN(out)
  }
}

/** A column with several numbers in each row. A null is as long as the other rows. */
private[sql] sealed abstract class SequenceColumn(ordinal: Int, numbers: Numbers, nan: Boolean)
    extends ColumnField(nan) {

  protected def length(row: InternalRow): Int

  protected def copy(row: InternalRow, from: Int, until: Int, out: ByteBuffer): Unit

  final override def width(row: InternalRow): Int =
    if (!row.isNullAt(ordinal)) length(row)
    else {
      allowNull(s"column '$name'")
      Field.Elastic
    }

  final override def write(row: InternalRow, from: Int, until: Int, out: ByteBuffer): Unit =
    if (row.isNullAt(ordinal)) for (_ <- from until until) numbers.putNaN(out)
    else copy(row, from, until, out)
}

private[sql] final class ArrayColumn(
    override val name: String,
    ordinal: Int,
    override val declared: Option[Int],
    numbers: Numbers,
    nan: Boolean
) extends SequenceColumn(ordinal, numbers, nan) {

  override def hasNull(row: InternalRow): Boolean =
    row.isNullAt(ordinal) || Numbers.hasNull(row.getArray(ordinal))

  override protected def length(row: InternalRow): Int = row.getArray(ordinal).numElements()

  override protected def copy(row: InternalRow, from: Int, until: Int, out: ByteBuffer): Unit = {
    val array = row.getArray(ordinal)
    if (!Numbers.hasNull(array)) numbers.copy(array, from, until, out)
    else {
      for (j <- from until until) {
        if (!array.isNullAt(j)) numbers.copy(array, j, out)
        else {
          allowNull(s"column '$name', at element $j")
          numbers.putNaN(out)
        }
      }
    }
  }
}

/** Vectors of ml or of mllib, read from their stored form. */
private[sql] final class VectorColumn(
    override val name: String,
    ordinal: Int,
    override val declared: Option[Int],
    nan: Boolean
) extends SequenceColumn(ordinal, StoredVector.Doubles, nan) {
  import StoredVector._

  override def hasNull(row: InternalRow): Boolean = row.isNullAt(ordinal)

  override protected def length(row: InternalRow): Int = {
    val vector = row.getStruct(ordinal, Parts)
    val size =
      if (vector.getByte(Kind) == Dense) vector.getArray(Values).numElements()
      else vector.getInt(Size)
    if (size < 0) throw BadRow(s"has a vector of the negative size $size in column '$name'")
    size
  }

  override protected def copy(row: InternalRow, from: Int, until: Int, out: ByteBuffer): Unit = {
    val vector = row.getStruct(ordinal, Parts)
    if (vector.getByte(Kind) == Dense) Doubles.copy(vector.getArray(Values), from, until, out)
    else scatter(vector, from, until, out)
  }

  override def isSparse(row: InternalRow): Boolean =
    !row.isNullAt(ordinal) && row.getStruct(ordinal, Parts).getByte(Kind) != Dense

  override def writeEntries(row: InternalRow, out: Entries): Unit =
    foreachEntry(row.getStruct(ordinal, Parts))(out.add)

  private def scatter(vector: InternalRow, from: Int, until: Int, out: ByteBuffer): Unit = {
    val origin = out.position()
    val end = origin + 8 * (until - from)
    while (out.position() < end) out.put(Zeros, 0, Zeros.length.min(end - out.position()))
    foreachEntry(vector) { (j, value) =>
      val at = origin + 8 * (j - from)
      if (j >= from && j < until) out.putDouble(at, out.getDouble(at) + value)
    }
  }

  /** Entries may be unsorted, repeated or out of range: not every constructor checks. */
  private def foreachEntry(vector: InternalRow)(visit: (Int, Double) => Unit): Unit = {
    val (size, indices, values) =
      (vector.getInt(Size), vector.getArray(Indices), vector.getArray(Values))
    if (indices.numElements() != values.numElements()) {
      throw BadRow(
        s"has a sparse vector with unequal numbers of indices and values in column '$name'"
      )
    }
    for (k <- 0 until indices.numElements()) {
      val j = indices.getInt(k)
      if (j < 0 || j >= size) {
        throw BadRow(s"has an entry at $j in column '$name', whose vectors have size $size")
      }
      visit(j, values.getDouble(k))
    }
  }
}

/** The struct in which Spark keeps both kinds of vector. Saved files fix its form. */
private[sql] object StoredVector {
  val Parts: Int = 4
  val Kind: Int = 0
  val Size: Int = 1
  val Indices: Int = 2
  val Values: Int = 3
  val Sparse: Byte = 0
  val Dense: Byte = 1

  val Doubles: Numbers = new Numbers(DoubleType, Dtype.Float64)
  val Zeros: Array[Byte] = new Array[Byte](8192)

  def isTypeOf(dataType: DataType): Boolean = dataType match {
    case custom: UserDefinedType[_] =>
      Seq("ml", "mllib").exists(kind =>
        custom.userClass.getName == s"org.apache.spark.$kind.linalg.Vector"
      )
    case _ => false
  }
}
