package alchemist.linalg

import alchemist.AlMatrix

/** Gives Q and R such that `a` = Q R. Q is orthonormal, and R's diagonal is not negative. */
object QR {

  /** The reduced factors, for any shape and rank. */
  def apply(a: AlMatrix): (AlMatrix, AlMatrix) = {
    val result = Routine("qr", a)
    (result.matrix("q"), result.matrix("r"))
  }
}

/** Gives L such that a symmetric positive definite `a` = L Lᵀ. */
object Cholesky {

  /**
   * @param upper read the upper triangle of `a`, not the lower, and give Lᵀ
   * @throws alchemist.NumericalException if `a` is not positive definite
   */
  def apply(a: AlMatrix, upper: Boolean = false): AlMatrix =
    Routine("cholesky", a, "upper" -> upper).matrix("factor")
}

/** Gives a column p, L and U, such that row i of `a` is row p(i) of L U. */
object LU {

  /** Pivots by rows. L has a unit diagonal. */
  def apply(a: AlMatrix): (AlMatrix, AlMatrix, AlMatrix) = {
    val result = Routine("lu", a)
    (result.matrix("p"), result.matrix("l"), result.matrix("u"))
  }
}

/** Gives U, a descending column s, and Vᵀ, such that `a` = U diag(s) Vᵀ. */
object SVD {

  /**
   * @param k how many terms; by default, as many as the shorter side
   * @param fullMatrices complete U and Vᵀ to square matrices
   * @param tol the relative residual at which an iteration stops; by default, full accuracy
   * @param method "auto", "lanczos", or "randomized", which needs k and is approximate
   */
  def apply(
      a: AlMatrix,
      k: Setting[Int] = None,
      fullMatrices: Boolean = false,
      tol: Setting[Double] = None,
      method: String = "auto",
      seed: Long = 0
  ): (AlMatrix, AlMatrix, AlMatrix) = {
    val result = Routine(
      "svd",
      a,
      "k" -> k.value,
      "full_matrices" -> fullMatrices,
      "tol" -> tol.value,
      "method" -> method,
      "seed" -> seed
    )
    (result.matrix("u"), result.matrix("s"), result.matrix("vt"))
  }
}

/** Gives the singular values, as a descending column. */
object SVDVals {

  /** As many as the shorter side. */
  def apply(a: AlMatrix): AlMatrix = Routine("svdvals", a).matrix("s")
}

/** Gives a symmetric matrix's eigenvalues, as an ascending column, and its eigenvectors. */
object Eigh {

  /**
   * @param uplo "L" or "U": which triangle of `a` is read
   * @param k how many of the algebraically largest; by default, all
   */
  def apply(a: AlMatrix, uplo: String = "L", k: Setting[Int] = None): (AlMatrix, AlMatrix) = {
    val result = Routine("eigh", a, "uplo" -> uplo, "k" -> k.value)
    (result.matrix("eigenvalues"), result.matrix("eigenvectors"))
  }
}
