package alchemist.linalg

import alchemist.AlMatrix

/** Gives the determinant of a square matrix. Beyond the range of a `Double`, use `Slogdet`. */
object Det {

  /** From the LU factors. */
  def apply(a: AlMatrix): Double = Routine("det", a).double("det")
}

/** Gives the determinant's sign (1, -1 or 0) and the natural logarithm of its magnitude. */
object Slogdet {

  /** From the LU factors of a square matrix. */
  def apply(a: AlMatrix): (Double, Double) = {
    val result = Routine("slogdet", a)
    (result.double("sign"), result.double("logabsdet"))
  }
}

/** Gives a norm, with the meanings of `numpy.linalg.norm`. */
object Norm {

  /** The Frobenius norm. */
  def apply(a: AlMatrix): Double = Routine("norm", a).double("norm")

  /** @param ord ±1, ±2 or ±infinity */
  def apply(a: AlMatrix, ord: Double): Double = Routine("norm", a, "ord" -> ord).double("norm")

  /** @param ord "fro" or "nuc" */
  def apply(a: AlMatrix, ord: String): Double = Routine("norm", a, "kind" -> ord).double("norm")

  /** A column of vector norms, of any order: of each column for `axis` 0, of each row for 1. */
  def apply(a: AlMatrix, ord: Double, axis: Int): AlMatrix =
    Routine("norm", a, "ord" -> ord, "axes" -> Seq(axis)).matrix("norm")
}

/** Counts the singular values above a cut-off. */
object MatrixRank {

  /**
   * @param tol the cut-off
   * @param rtol the cut-off, as a fraction of the largest singular value. With neither, that
   *   fraction is max(10 min(m, n), √max(m, n)) ε.
   */
  def apply(a: AlMatrix, tol: Setting[Double] = None, rtol: Setting[Double] = None): Long =
    Routine("matrix_rank", a, "tol" -> tol.value, "rtol" -> rtol.value).long("rank")
}

/** Gives the squared norms of the rows of the top `k` left singular vectors, with `a`'s keys. */
object LeverageScores {

  /** @param k from 1 to the shorter side */
  def apply(a: AlMatrix, k: Int): AlMatrix =
    Routine("leverage_scores", a, "k" -> k).matrix("scores")
}
