package alchemist.internal.control

import java.io.IOException
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{AccessDeniedException, Files, Path, Paths}

import scala.util.Try

import org.apache.spark.{SparkConf, SparkFiles}

import alchemist.{AccessException, InputException, ServerLostException}

/** A server that the user started. `read` gives its connection afresh, as a restart changes it. */
private[alchemist] final class NamedServer private (val source: String, read: () => Connection)
    extends Server {

  override protected def connection(): Connection = read()

  /** A supervisor that stops, or gives up, takes the file away. */
  override def isSupervised: Boolean = Try(read().isSupervised).getOrElse(false)

  override def close(): Unit = ()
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
        s"`alchemist start --workers 2 --connection-file $path`"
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
