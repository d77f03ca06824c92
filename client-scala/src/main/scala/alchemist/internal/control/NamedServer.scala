package alchemist.internal.control

import java.io.IOException
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{AccessDeniedException, Files, Path, Paths}

import scala.annotation.tailrec
import scala.concurrent.duration._

import org.apache.spark.{SparkConf, SparkFiles}

import alchemist.internal.wire.{Endpoint, Link, Watch}
import alchemist.{AccessException, InputException, ServerLostException}

/** A server that the user started. `read` gives its connection afresh, as a restart changes it. */
private[alchemist] final class NamedServer private (val source: String, read: () => Connection) {

  /** Waits for the connection file to appear, and for the server in it to answer. */
  def connect(timeout: FiniteDuration): (Link, Endpoint) = {
    val deadline = timeout.fromNow
    def attempt(): Either[ServerLostException, (Link, Endpoint)] =
      try {
        val connection = read()
        val patience = deadline.timeLeft.toSeconds.max(0) + 1
        Right(
          Link.open(
            connection.address,
            connection.credentials,
            Watch.Never.within(patience.seconds)
          )
        )
      } catch { case error: ServerLostException => Left(error) }

    @tailrec def persist(): (Link, Endpoint) = attempt() match {
      case Right(opened) => opened
      case Left(error) if deadline.isOverdue() =>
        throw new ServerLostException(s"after ${timeout.toCoarsest}: ${error.getMessage}")
      case Left(_) =>
        Thread.sleep(Watch.PeriodMillis)
        persist()
    }
    persist()
  }
}

private[alchemist] object NamedServer {
  private val MaxFileBytes = 64 << 10

  /** The server that the argument, Spark's settings or the environment names, in that order. */
  def find(
      argument: Option[String],
      conf: SparkConf,
      environment: Map[String, String]
  ): Option[NamedServer] = {
    def variable(name: String) = environment.get(name).filter(_.nonEmpty)
    def configured = conf.getOption("spark.alchemist.server").filter(_.nonEmpty)
    argument
      .map(inFile(_, Nil))
      .orElse(configured.map(name => inFile(name, amongSparkFiles(name))))
      .orElse(variable("ALCHEMIST_SERVER").map(inFile(_, Nil)))
      .orElse(variable("ALCHEMIST_CONNECTION").map { text =>
        val source = "$ALCHEMIST_CONNECTION"
        new NamedServer(source, () => Connection.parse(text.getBytes(UTF_8), source))
      })
  }

  private def amongSparkFiles(name: String): Seq[Path] =
    if (name.contains('/')) Nil else Seq(Paths.get(SparkFiles.get(name)))

  private def inFile(name: String, otherPlaces: Seq[Path]): NamedServer = {
    // Errors quote the name, so it must not be the secret itself.
    if (name.trim.isEmpty || name.trim.startsWith("{")) {
      throw new InputException(
        "the server must be the path of a connection file; its contents go in $ALCHEMIST_CONNECTION"
      )
    }
    val path = Paths.get(name).toAbsolutePath
    def missing = new ServerLostException(
      s"found no connection file at $path; start a server with " +
        s"`mpirun -n 2 alchemist serve --connection-file $path`"
    )
    new NamedServer(
      name,
      () => read((path +: otherPlaces).find(!Files.notExists(_)).getOrElse(throw missing))
    )
  }

  private def read(path: Path): Connection =
    try {
      val stream = Files.newInputStream(path)
      try Connection.parse(stream.readNBytes(MaxFileBytes), path.toString)
      finally stream.close()
    } catch {
      case _: AccessDeniedException =>
        throw new AccessException(s"cannot read $path; run as the user who started the server")
      case error: IOException =>
        throw new InputException(s"cannot read the connection file $path: ${error.getMessage}")
    }
}
