package alchemist.internal.array

import alchemist.InputException
import alchemist.internal.control.Dtype
import alchemist.internal.recovery.Recovery

/** Element-wise functions, reductions and reshaping, as programs of the library `array`. */
private[alchemist] final class Evaluation(context: Recovery) {

  /** `function(a)`, or `function(a, number)`. */
  def map(function: String, a: View, number: Option[Double]): View = {
    val program = programFor(a)
    val stored = program.input(a.array)
    val result = program(function, stored.shape, stored +: number.map(program.constant).toSeq: _*)
    View(program.run(context, result), a.isTransposed)
  }

  /** `function(a, b)`. Either may be one row or one column, which is repeated to fit the other. */
  def zip(function: String, a: View, b: View): View = {
    val whole = Seq(a, b).find(larger => fits(a, larger) && fits(b, larger)).getOrElse {
      throw new InputException(
        s"cannot combine $a and $b element by element: the sizes must be equal, " +
          "or one must be that of a row or a column of the other"
      )
    }
    val program = programFor(a, b)
    // Two transposes are combined as they are stored, so the server can tell if their rows pair.
    val flipped = a.isTransposed && b.isTransposed
    val asStored = a.isTransposed == b.isTransposed && a.stored.shape == b.stored.shape
    val operands = Seq(a, b).map { term =>
      if (asStored) program.input(term.array)
      else if (term.isTransposed == flipped) matrix(program, term)
      else program.transpose(matrix(program, term))
    }
    val result = program(function, operands(if (whole eq a) 0 else 1).shape, operands: _*)
    val shape = if (whole.isTransposed == flipped) whole.stored.shape else result.shape
    View(program.run(context, program.reshape(result, shape)), flipped)
  }

  /** One value for each column (along `axis` 0) or for each row (1). */
  def reduce(kind: String, a: View, axis: Int): View = {
    val program = programFor(a)
    val along = if (a.isTransposed) 1 - axis else axis
    View(program.run(context, program.reduce(kind, matrix(program, a), along)), false)
  }

  /** The same values, row by row, and of the same type. One of `lengths` may be -1. */
  def reshape(a: View, lengths: Seq[Long]): View = {
    val program = new Program(a.stored.dtype)
    val turns = a.isTransposed && a.stored.shape.size > 1
    val source = if (turns) program.transpose(program.input(a.array)) else program.input(a.array)
    View(program.run(context, program.reshape(source, resolved(a, lengths))), false)
  }

  private def resolved(a: View, lengths: Seq[Long]): Seq[Long] = {
    val size = BigInt(a.rows) * a.columns
    val known = lengths.filter(_ != -1).map(BigInt(_)).product
    val isOpen = lengths.count(_ == -1) == 1 && known > 0
    val shape = lengths.map(length => if (length == -1 && isOpen) size / known else BigInt(length))
    if (shape.exists(length => length < 0 || !length.isValidLong) || shape.product != size) {
      throw new InputException(
        s"cannot reshape a $a matrix, which has $size elements, to (${lengths.mkString(", ")}); " +
          "the lengths must multiply to that, and only one may be -1"
      )
    }
    shape.map(_.toLong).toVector
  }

  /** As in linear algebra, float32 is computed in float32, and all else in float64. */
  private def programFor(terms: View*): Program = {
    val isSingle = terms.forall(_.stored.dtype == Dtype.Float32.name)
    new Program((if (isSingle) Dtype.Float32 else Dtype.Float64).name)
  }

  /** What is stored, as its first axis by the rest. */
  private def matrix(program: Program, a: View): Program.Step =
    program.reshape(program.input(a.array), Seq(a.stored.rows, a.stored.columns))

  private def fits(a: View, whole: View): Boolean =
    Seq(1L, whole.rows).contains(a.rows) && Seq(1L, whole.columns).contains(a.columns)
}
