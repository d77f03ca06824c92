package alchemist.ml

import org.apache.spark.ml.param.{Param, Params}
import org.apache.spark.ml.{Estimator, Model}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType
import org.slf4j.LoggerFactory

import alchemist.{Alchemist, Columns, InputException}

/**
 * What one of Spark's estimators needs, to be fitted by a routine of the library `ml`.
 *
 * A stage only translates: its params into a call, and the call's outputs into Spark's model. So
 * PySpark uses the same stages, and makes the call in a context of its own.
 */
private[alchemist] trait Stage[M <: Model[M]] extends Params { this: Estimator[M] =>

  private[alchemist] def routine: String

  /** The routine's array arguments, each with the column that it comes from. Features go first. */
  private[alchemist] def columns: Seq[(String, String)]

  /** Its other arguments, for features of this `width`. */
  private[alchemist] def arguments(schema: StructType, width: Long): Seq[(String, Any)]

  /** The outputs that `model` reads. An iteration's include `converged`. */
  private[alchemist] def outputs: Seq[String]

  /** Spark's model, with its summary. Each output is its numbers, row by row. */
  private[alchemist] def model(found: Map[String, Array[Double]], dataset: Dataset[_]): M

  /** Throws if a param asks for what the server does not do. */
  private[ml] def checkSupported(): Unit

  private[alchemist] final def check(schema: StructType): Unit = {
    checkSupported()
    transformSchema(schema)
  }

  private[alchemist] final def unconverged: String =
    s"$uid did not converge; raise maxIter or tol"

  private[ml] final def fitOnServer(dataset: Dataset[_]): M = {
    check(dataset.schema)
    val context = Alchemist.current(dataset.sparkSession.sparkContext)
    val arrays = context.sendAll(dataset, columns.map(column => Columns.fromName(column._2)))
    val found =
      try
        context.asOne(s"$uid.fit") {
          val rest = arguments(dataset.schema, arrays.head.numCols())
          val result = context.run("ml", routine, columns.map(_._1).zip(arrays) ++ rest: _*)
          try outputs.map(name => name -> result.numbers(name)).toMap
          finally result.freeExcept()
        }
      finally arrays.foreach(_.free())
    if (found.get("converged").exists(_.head == 0)) {
      LoggerFactory.getLogger("alchemist").warn(unconverged)
    }
    model(found, dataset)
  }

  /** Gives `model` this stage's params, and this stage as its parent. */
  private[ml] final def adopted(model: M): M = copyValues(model.setParent(this))

  private[ml] final def weights(column: Param[String]): Seq[(String, String)] =
    get(column).filter(_.nonEmpty).map("weights" -> _).toSeq

  private[ml] final def refuse(what: String, reason: String): Nothing =
    throw new InputException(
      s"$what is not supported: $reason; leave it unset, or use Spark's ${getClass.getSimpleName}"
    )

  /** Refuses any value of these but the default. */
  private[ml] final def refuseChanged(reason: String, fixed: Param[_]*): Unit =
    for (param <- fixed if isSet(param) && get(param) != getDefault(param)) {
      refuse(param.name + getDefault(param).fold("")(_ => s"=${getOrDefault(param)}"), reason)
    }

  private[ml] final def refuseTuning(hints: Param[_]*): Unit =
    refuseChanged("it tunes Spark's own passes, and would have no effect on the server", hints: _*)
}
