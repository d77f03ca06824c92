package alchemist.internal.transfer

import alchemist.internal.control.{Description, Lease}

/** A matrix's first rows times a fixed vector: enough to tell one choice of factor from another. */
private[transfer] final class Witness(array: Description) {
  val sums: Array[Double] = new Array[Double](array.storedRows.min(Witness.Rows).toInt)

  private var done = 0

  /** Takes the next block. */
  def add(block: Block): Unit = for (i <- 0 until block.rows.min(sums.length - done)) {
    for (k <- block.rowStart(i) until block.rowStart(i + 1)) {
      sums(done) += block.values(k) * Witness.weight(block.column(k))
    }
    done += 1
  }
}

private[alchemist] object Witness {
  private val Rows = 64L

  def of(lease: Lease): Array[Double] = lease.witness.getOrElse {
    val array = lease.description.copy(keys = None)
    val witness = new Witness(array)
    val fetcher = new Fetcher(lease.session.context, array, None, lease.session)
    fetcher.blocks(0, witness.sums.length.toLong).foreach(witness.add)
    witness.sums
  }

  /**
   * Rounding is far below the fourth root of the type's precision, and another basis far above. The
   * first rows of an orthonormal factor may hold nothing but rounding, so there is a floor too.
   */
  def agree(first: Array[Double], second: Array[Double], dtype: String): Boolean = {
    val epsilon = if (dtype == "float32") Math.ulp(1f).toDouble else Math.ulp(1.0)
    val tolerance = Math.pow(epsilon, 0.25) * first.foldLeft(0.0)(_ max _.abs) + Math.sqrt(epsilon)
    first.length == second.length && !first.indices.exists(i =>
      (first(i) - second(i)).abs > tolerance
    )
  }

  /** From -1 to 1, in no pattern that a factor would share. */
  private def weight(column: Int): Double = (column + 1) * 0x9e3779b9 / Int.MaxValue.toDouble
}
