package alchemist.internal.ml

import java.lang.reflect.{Constructor, InvocationTargetException}
import java.util.UUID

import org.apache.spark.SPARK_VERSION
import org.apache.spark.ml.Model
import org.apache.spark.ml.param.{Param, ParamMap}

import alchemist.AlchemistException

/**
 * Makes Spark's models and summaries. Their constructors are private to Spark in Scala, but public
 * in the JVM, and one differs between releases that share a jar. So they are found by reflection.
 */
private[alchemist] object SparkModels {

  /** Uses the first of `forms` for which `kind` has a constructor of that many arguments. */
  def construct[T](kind: Class[T], forms: Seq[Any]*): T = {
    def taking(form: Seq[Any]): Option[Constructor[_]] =
      kind.getConstructors.find(_.getParameterCount == form.size)
    val form = forms.find(taking(_).isDefined).getOrElse {
      throw new AlchemistException(
        s"this client cannot make the ${kind.getSimpleName} of Spark $SPARK_VERSION; upgrade it"
      )
    }
    try kind.cast(taking(form).get.newInstance(form.map(_.asInstanceOf[AnyRef]): _*))
    catch { case failure: InvocationTargetException => throw failure.getCause }
  }

  def withSummary[M <: Model[M]](model: M, summary: Any): M = {
    model.getClass.getMethod("setSummary", classOf[Option[_]]).invoke(model, Some(summary))
    model
  }

  /** A copy for a summary to score with, which gives these columns even if `model` does not. */
  def scorer[M <: Model[M]](model: M, columns: Param[String]*): M = {
    val unnamed = columns.filter(model.getOrDefault(_).isEmpty)
    model.copy(ParamMap(unnamed.map(column => column.w(s"${column.name}_${UUID.randomUUID}")): _*))
  }
}
