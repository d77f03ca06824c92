package alchemist.internal.array

import alchemist.internal.control.Dtype
import alchemist.{AlMatrix, InputException}

/** Element-wise functions and reductions of matrices, as programs of the library `array`. */
private[alchemist] object Evaluation {

  /** `function(a)`, or `function(a, number)`. */
  def map(function: String, a: AlMatrix, number: Option[Double] = None): AlMatrix = {
    val program = programFor(a)
    val stored = program.input(a.held)
    val result = program(function, stored.shape, stored +: number.map(program.constant).toSeq: _*)
    turned(program.run(a.context, result), a.isTransposed)
  }

  /** `function(a, b)`. Either may be one row or one column, which is repeated to fit the other. */
  def zip(function: String, a: AlMatrix, b: AlMatrix): AlMatrix = {
    val whole = Seq(a, b).find(larger => fits(a, larger) && fits(b, larger)).getOrElse {
      throw new InputException(
        s"cannot combine ${a.size} and ${b.size} element by element: the sizes must be equal, " +
          "or one must be that of a row or a column of the other"
      )
    }
    val program = programFor(a, b)
    // Two transposes are combined as they are stored, so the server can tell if their rows pair.
    val flipped = a.isTransposed && b.isTransposed
    val asStored =
      a.isTransposed == b.isTransposed && a.held.description.shape == b.held.description.shape
    val operands = Seq(a, b).map { term =>
      if (asStored) program.input(term.held)
      else if (term.isTransposed == flipped) matrix(program, term)
      else program.transpose(matrix(program, term))
    }
    val result = program(function, operands(if (whole eq a) 0 else 1).shape, operands: _*)
    val shape = if (whole.isTransposed == flipped) whole.held.description.shape else result.shape
    turned(program.run(a.context, program.reshape(result, shape)), flipped)
  }

  /** One value for each column (along `axis` 0) or for each row (1). */
  def reduce(kind: String, a: AlMatrix, axis: Int): AlMatrix = {
    val program = programFor(a)
    val along = if (a.isTransposed) 1 - axis else axis
    program.run(a.context, program.reduce(kind, matrix(program, a), along))
  }

  /** As in linear algebra, float32 is computed in float32, and all else in float64. */
  private def programFor(terms: AlMatrix*): Program = {
    val isSingle = terms.forall(_.held.description.dtype == Dtype.Float32.name)
    new Program((if (isSingle) Dtype.Float32 else Dtype.Float64).name)
  }

  /** What is stored, as its first axis by the rest. */
  private def matrix(program: Program, a: AlMatrix): Program.Step = {
    val stored = a.held.description
    program.reshape(program.input(a.held), Seq(stored.rows, stored.columns))
  }

  private def fits(a: AlMatrix, whole: AlMatrix): Boolean =
    Seq(1L, whole.numRows()).contains(a.numRows()) && Seq(1L, whole.numCols()).contains(a.numCols())

  private def turned(result: AlMatrix, isTransposed: Boolean): AlMatrix =
    if (isTransposed) result.tradedFor(_.transpose()) else result
}
