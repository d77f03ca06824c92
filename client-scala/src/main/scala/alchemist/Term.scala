package alchemist

import scala.language.implicitConversions

import org.apache.spark.mllib.linalg.{Matrices, Matrix, Vector}

/**
 * The second term of element-wise arithmetic. Write a number, an `AlMatrix`, or a local matrix or
 * vector, which is sent for the call. A vector is one row, as those of a `RowMatrix` are.
 */
final class Term private (private[alchemist] val value: Any)

/** The forms that a term may take. */
object Term {

  /** A number, for every element. */
  implicit def fromDouble(number: Double): Term = new Term(number)

  /** An integer, as a double. */
  implicit def fromLong(number: Long): Term = new Term(number.toDouble)

  /** An integer, as a double. */
  implicit def fromInt(number: Int): Term = new Term(number.toDouble)

  /** A matrix in the same context. */
  implicit def fromAlMatrix(matrix: AlMatrix): Term = new Term(matrix)

  /** A local matrix. */
  implicit def fromMatrix(matrix: Matrix): Term = new Term(matrix)

  /** One row. */
  implicit def fromVector(row: Vector): Term = new Term(Matrices.dense(1, row.size, row.toArray))
}
