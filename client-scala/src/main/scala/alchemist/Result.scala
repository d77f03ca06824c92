package alchemist

import org.apache.spark.mllib.linalg.Vector

import alchemist.Alchemist.AlchemistContext
import alchemist.internal.mllib.Sinks
import alchemist.internal.recovery.{RemoteArray, Value}

/** The outputs of a routine, by name. Asking for a wrong name or type is an `InputException`. */
final class Result private[alchemist] (
    context: AlchemistContext,
    routine: String,
    outputs: Seq[(String, Value)]
) {

  /** The outputs' names, in the routine's order. */
  def names: Seq[String] = outputs.map(_._1)

  /** An array, which stays on the server. One with a single axis is a column. */
  def matrix(name: String): AlMatrix = context.wrap(array(name))

  /** An array's values, row by row, copied to the driver. */
  def vector(name: String): Vector = Sinks.vector(context.sc, array(name))

  /** A floating-point number, or an integer. */
  def double(name: String): Double = output(name, "float") {
    case Value.Real(number) => number
    case Value.Whole(number) => number.toDouble
  }

  /** An integer. */
  def long(name: String): Long = output(name, "int") { case Value.Whole(number) => number }

  /** An integer that fits an `Int`. */
  def int(name: String): Int = {
    val number = long(name)
    if (number.isValidInt) number.toInt
    else throw new InputException(s"the output $name is $number, too large for an Int; use long")
  }

  /** A flag. */
  def boolean(name: String): Boolean = output(name, "bool") { case Value.Flag(flag) => flag }

  /** A text. */
  def string(name: String): String = output(name, "string") { case Value.Text(text) => text }

  /** A copy of an output of bytes. */
  def bytes(name: String): Array[Byte] = output(name, "bytes") { case Value.Bytes(b) => b.clone }

  override def toString: String = s"Result($listing)"

  /** An array's values, row by row, or else the one number. True is 1. */
  private[alchemist] def numbers(name: String): Array[Double] = output(name, "numeric") {
    case Value.Stored(_) => vector(name).toArray
    case Value.Flag(flag) => Array(if (flag) 1.0 else 0.0)
    case Value.Real(_) | Value.Whole(_) => Array(double(name))
  }

  /** Frees the array outputs, but for those named. */
  private[alchemist] def freeExcept(kept: String*): Unit = outputs.foreach {
    case (name, Value.Stored(array)) if !kept.contains(name) => array.free()
    case _ => ()
  }

  private def listing = outputs.map { case (name, value) => s"$name: ${value.kind}" }.mkString(", ")

  private def array(name: String): RemoteArray =
    output(name, "array") { case Value.Stored(array) => array }

  private def output[T](name: String, kind: String)(read: PartialFunction[Value, T]): T =
    outputs.filter(_._1 == name).map(_._2).collectFirst(read).getOrElse {
      throw new InputException(s"$routine has no $kind output named $name; it gave ($listing)")
    }
}
