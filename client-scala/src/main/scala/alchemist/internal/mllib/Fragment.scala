package alchemist.internal.mllib

import java.nio.{ByteBuffer, ByteOrder}

import org.apache.spark.mllib.linalg.{DenseVector, SparseVector, Vector}

/**
 * Some values of one row, counted from the column `origin`. Fragments cross a shuffle as bytes,
 * which Spark writes with Kryo whatever serializer the application has.
 */
private[mllib] final class Fragment(bytes: Array[Byte]) {
  import Fragment._

  private val buffer = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN)

  val origin: Int = buffer.getInt(0)
  val count: Int = buffer.getInt(4)

  /** A sparse fragment has its columns after its values. */
  def isDense: Boolean = count > 0 && bytes.length == HeaderBytes + 8 * count

  /** Visits each column and value. */
  def foreach(visit: (Int, Double) => Unit): Unit = {
    val columns = HeaderBytes + 8 * count
    var k = 0
    while (k < count) {
      val column = if (columns == bytes.length) k else buffer.getInt(columns + 4 * k)
      visit(origin + column, buffer.getDouble(HeaderBytes + 8 * k))
      k += 1
    }
  }
}

private[mllib] object Fragment {
  private val HeaderBytes = 8

  /** Of a dense vector it takes at most `limit` values. */
  def encode(origin: Int, limit: Int, vector: Vector): Array[Byte] = vector match {
    case dense: DenseVector => encode(origin, Array.emptyIntArray, dense.values.take(limit))
    case sparse: SparseVector => encode(origin, sparse.indices, sparse.values)
  }

  /** With no `columns`, the values are consecutive. */
  def encode(origin: Int, columns: Array[Int], values: Array[Double]): Array[Byte] = {
    val size = Math.toIntExact(HeaderBytes + 8L * values.length + 4L * columns.length)
    val buffer = ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN)
    buffer.putInt(origin).putInt(values.length).asDoubleBuffer.put(values)
    buffer.position(size - 4 * columns.length)
    buffer.asIntBuffer.put(columns)
    buffer.array
  }
}
