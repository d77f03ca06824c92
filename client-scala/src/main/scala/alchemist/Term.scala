package alchemist

import scala.language.implicitConversions

import org.apache.spark.mllib.linalg.{Matrices, Matrix, Vector}

/**
 * The second term of element-wise arithmetic. Write a number, an `AlMatrix`, or a local matrix or
 * vector, which is sent for the call. A vector is one row, as those of a `RowMatrix` are.
 */
final class Term private (private[alchemist] val value: Any)

object Term {
  implicit def fromDouble(number: Double): Term = new Term(number)

  implicit def fromLong(number: Long): Term = new Term(number.toDouble)

  implicit def fromInt(number: Int): Term = new Term(number.toDouble)

  implicit def fromAlMatrix(matrix: AlMatrix): Term = new Term(matrix)

  implicit def fromMatrix(matrix: Matrix): Term = new Term(matrix)

  implicit def fromVector(row: Vector): Term = new Term(Matrices.dense(1, row.size, row.toArray))
}
