package alchemist.internal.control

import java.io.{BufferedReader, IOException, InputStreamReader}
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, Paths}
import java.util.concurrent.{FutureTask, TimeUnit, TimeoutException}

import scala.concurrent.duration._
import scala.util.Try

import alchemist.ServerLostException
import alchemist.internal.wire.{Json, Refusal}

/** A server on this host that lives as long as this process holds the pipe to `launcher`. */
private[alchemist] final class PrivateServer private (launcher: Process, timeout: FiniteDuration)
    extends Server {
  import PrivateServer._

  override protected def connection(): Connection = announced.get

  override def isSupervised: Boolean = launcher.isAlive && connection().isSupervised

  private lazy val announced: Try[Connection] = Try {
    val output = new BufferedReader(new InputStreamReader(launcher.getInputStream, UTF_8))
    val firstLine = new FutureTask[Option[String]](() => Option(output.readLine()))
    Daemon.start("launch")(firstLine.run())
    val line =
      try firstLine.get(timeout.toMillis, TimeUnit.MILLISECONDS)
      catch {
        case _: TimeoutException => throw failed(s"was not ready in ${timeout.toCoarsest}")
      }
    val answer = line.flatMap(text => Json.decode(text.getBytes(UTF_8)))
    Connection.from(
      Refusal.unwrap(answer.getOrElse(throw failed("did not start"))),
      "the output of `alchemist launch`"
    )
  }

  /** Returns once every rank has exited. */
  override def close(): Unit = {
    launcher.getOutputStream.close()
    if (!launcher.waitFor(StopLimit.toSeconds, TimeUnit.SECONDS)) {
      launcher.descendants.forEach(process => process.destroyForcibly())
      launcher.destroyForcibly()
    }
  }
}

private[alchemist] object PrivateServer {
  private val StopLimit = 20.seconds

  def start(
      workers: Option[Int],
      options: Map[String, Any],
      timeout: FiniteDuration
  ): PrivateServer = {
    val program = sys.env.get("ALCHEMIST_BIN").filter(_.nonEmpty).orElse(bundled)
    val flags = (options ++ workers.map("workers" -> _)).toSeq.flatMap { case (name, value) =>
      flag("--" + name.stripPrefix("--").replace('_', '-'), value)
    }
    val builder = new ProcessBuilder(Seq(program.getOrElse("alchemist"), "launch") ++ flags: _*)
    try new PrivateServer(builder.redirectError(ProcessBuilder.Redirect.INHERIT).start(), timeout)
    catch {
      case error: IOException =>
        throw new ServerLostException(
          s"cannot start a private Alchemist server (${error.getMessage}); set $$ALCHEMIST_BIN " +
            "to the alchemist program, or name a running server's connection file in " +
            "spark.alchemist.server"
        )
    }
  }

  private def flag(name: String, value: Any): Seq[String] = value match {
    case true => Seq(name)
    case false | None | null => Nil
    case Some(inner) => flag(name, inner)
    case values: Iterable[_] => values.toSeq.flatMap(flag(name, _))
    case _ => Seq(s"$name=$value")
  }

  /** An installation keeps the jar in share/alchemist, and the program in bin. */
  private def bundled: Option[String] =
    Try(Paths.get(getClass.getProtectionDomain.getCodeSource.getLocation.toURI)).toOption
      .map(_.resolveSibling("../../bin/alchemist").normalize)
      .filter(Files.isExecutable(_))
      .map(_.toString)

  private def failed(how: String) = new ServerLostException(
    s"the private Alchemist server $how; see its messages on standard error, or run " +
      "`alchemist doctor`"
  )
}
