package alchemist

import java.io.File
import java.nio.file.Path

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.mllib.linalg.Matrix
import org.apache.spark.mllib.linalg.distributed.DistributedMatrix

import alchemist.Alchemist.AlchemistContext
import alchemist.internal.recovery.Value

/** Turns what a user passes to `run` into the protocol's values. */
private[alchemist] object Arguments {

  /** Matrices that had to be sent live only as long as `call`. */
  def converted[T](context: AlchemistContext, arguments: Seq[(String, Any)])(
      call: Seq[(String, Value)] => T
  ): T = {
    val temporary = ArrayBuffer.empty[AlMatrix]
    def sent(matrix: AlMatrix) = {
      temporary += matrix
      Value.Stored(matrix.array)
    }
    def convert(name: String, argument: Any): Value = argument match {
      case value: Value => value
      case flag: Boolean => Value.Flag(flag)
      case _: Byte | _: Short | _: Int | _: Long =>
        Value.Whole(argument.asInstanceOf[Number].longValue)
      case _: Float | _: Double => Value.Real(argument.asInstanceOf[Number].doubleValue)
      case text: String => Value.Text(text)
      case path: Path => Value.Text(path.toAbsolutePath.toString)
      case file: File => Value.Text(file.getAbsolutePath)
      case bytes: Array[Byte] => Value.Bytes(bytes)
      case matrix: AlMatrix => matrix.argument
      case matrix: DistributedMatrix => sent(context.send(matrix))
      case matrix: Matrix => sent(context.send(matrix))
      case Some(inner) => convert(name, inner)
      case items: Array[_] => Value.Several(items.iterator.map(convert(name, _)).toVector)
      case items: collection.Seq[_] => Value.Several(items.iterator.map(convert(name, _)).toVector)
      case _ =>
        val found = Option(argument).fold("null")("a " + _.getClass.getName)
        throw new InputException(
          s"the argument $name is $found; pass a matrix, a number, a boolean, a string, bytes, " +
            "or a sequence of these"
        )
    }

    val names = arguments.map(_._1)
    for (name <- names.diff(names.distinct)) {
      throw new InputException(s"the argument $name is given more than once")
    }
    val present = arguments.toVector.filter(_._2 != None)
    try call(present.map { case (name, argument) => name -> convert(name, argument) })
    finally temporary.foreach(_.free())
  }
}
