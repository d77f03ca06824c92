package alchemist.linalg

import org.apache.spark.mllib.linalg.Matrix

import alchemist.{AlMatrix, InputException}

/** Gives the product `a` `b`. */
object Matmul {

  /** The same as `a.multiply(b)`. */
  def apply(a: AlMatrix, b: Operand): AlMatrix = b.value match {
    case distributed: AlMatrix => a.multiply(distributed)
    case local: Matrix => a.multiply(local)
    case _ => throw new InputException("the argument b is null; pass a matrix or a vector")
  }
}

/** Gives x such that `a` x = `b`, for a square `a`. */
object Solve {

  /** @throws alchemist.NumericalException if `a` is singular */
  def apply(a: AlMatrix, b: Operand): AlMatrix = Routine("solve", a, "b" -> b.value).matrix("x")
}

/** Gives the inverse of a square matrix. */
object Inv {

  /** @throws alchemist.NumericalException if `a` is singular */
  def apply(a: AlMatrix): AlMatrix = Routine("inv", a).matrix("inverse")
}

/** Gives the Moore-Penrose pseudo-inverse. */
object Pinv {

  /** @param rcond singular values of at most this much times the largest count as zero */
  def apply(a: AlMatrix, rcond: Setting[Double] = None): AlMatrix =
    Routine("pinv", a, "rcond" -> rcond.value).matrix("inverse")
}

/**
 * Solves least squares. It gives the x of least norm; the sums of squared residuals, which have no
 * rows unless `a` is tall and of full rank; the rank; and the singular values of `a`.
 */
object Lstsq {

  /** @param rcond as for `Pinv`, once the columns of `a` are scaled to unit norm */
  def apply(
      a: AlMatrix,
      b: Operand,
      rcond: Setting[Double] = None
  ): (AlMatrix, AlMatrix, Long, AlMatrix) = {
    val result = Routine("lstsq", a, "b" -> b.value, "rcond" -> rcond.value)
    (result.matrix("x"), result.matrix("residuals"), result.long("rank"), result.matrix("s"))
  }
}

/** Gives x such that `a` x = `b`, for a symmetric positive definite `a`, by conjugate gradients. */
object CG {

  /**
   * @param rtol it stops once the residual is this much times `b`; by default, 1e-12
   * @param maxiter the most iterations; by default, ten times the rows
   * @throws alchemist.NumericalException if `a` is indefinite, or it does not converge
   */
  def apply(
      a: AlMatrix,
      b: Operand,
      rtol: Setting[Double] = None,
      maxiter: Setting[Int] = None
  ): AlMatrix =
    Routine("cg", a, "b" -> b.value, "rtol" -> rtol.value, "maxiter" -> maxiter.value).matrix("x")
}
