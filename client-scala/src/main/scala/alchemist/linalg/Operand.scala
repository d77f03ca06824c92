package alchemist.linalg

import scala.language.implicitConversions

import org.apache.spark.mllib.linalg.{Matrices, Matrix, Vector}

import alchemist.AlMatrix

/**
 * A routine's second operand: an `AlMatrix`, or a local matrix or vector, which is sent for the
 * call. A vector is one column.
 */
final class Operand private (private[linalg] val value: AnyRef)

/** The forms that an operand may take. */
object Operand {

  /** A matrix in the same context. */
  implicit def fromAlMatrix(matrix: AlMatrix): Operand = new Operand(matrix)

  /** A local matrix. */
  implicit def fromMatrix(matrix: Matrix): Operand = new Operand(matrix)

  /** One column. */
  implicit def fromVector(vector: Vector): Operand =
    new Operand(Matrices.dense(vector.size, 1, vector.toArray))
}
