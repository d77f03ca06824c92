package alchemist

import java.nio.file.{Files, Path, Paths}
import java.util.concurrent.TimeUnit

import scala.concurrent.duration._
import scala.sys.process.{stringSeqToProcess, stringToProcess}

import com.fasterxml.jackson.databind.node.ObjectNode

import alchemist.internal.wire.Json

/** A real server, started by mpirun or by its supervisor. Its plugins and data files are in `folder`. */
final class TestServer(ranks: Int, supervised: Boolean = false, flags: Seq[String] = Nil)
    extends AutoCloseable {
  val folder: Path = TestServer.temporaryFolder()
  private val path = folder.resolve("al.json")

  private val launcher = {
    val start =
      if (supervised)
        Seq("alchemist", "start", "--workers", ranks.toString, "--state-dir", s"$folder/state")
      else Seq("mpirun", "-n", ranks.toString, "alchemist", "serve", "--tiny=0")
    val command = start ++
      Seq(
        "--connection-file",
        path.toString,
        "--library-dir",
        folder.toString,
        "--data-dir",
        folder.toString,
        "--threads",
        "1"
      ) ++ flags
    val builder = new ProcessBuilder(command: _*)
    TestServer.OpenMpiSettings.foreach { case (name, value) =>
      builder.environment.put(name, value)
    }
    builder.redirectErrorStream(true).redirectOutput(folder.resolve("log").toFile).start()
  }

  /** The connection file, once the server is ready. */
  def file: String = {
    val deadline = 60.seconds.fromNow
    while (!Files.exists(path)) {
      def log = new String(Files.readAllBytes(folder.resolve("log")))
      require(launcher.isAlive && deadline.hasTimeLeft(), s"the server did not start: $log")
      Thread.sleep(20)
    }
    path.toString
  }

  def connection: ObjectNode =
    Json.decode(Files.readAllBytes(Paths.get(file))).get.asInstanceOf[ObjectNode]

  /** Writes a changed copy of the connection file. */
  def fileWith(change: ObjectNode => ObjectNode): String =
    Files
      .write(Files.createTempFile(folder, "al", ".json"), Json.encode(change(connection)))
      .toString

  /** The path of a test plugin, built where this server may load it. */
  lazy val probe: String = {
    val library = folder.resolve("probe.so").toString
    val flags = "alchemist config --cflags".!!.trim.split(" +").toSeq
    val source = "src/test/resources/probe.c"
    (Seq("mpicc", "-Wall", "-Werror", "-shared", "-fPIC", source, "-o", library) ++ flags).!!
    library
  }

  override def close(): Unit = {
    if (supervised) launcher.destroy() else launcher.descendants.forEach(_.destroyForcibly())
    if (!launcher.waitFor(5, TimeUnit.SECONDS)) launcher.destroyForcibly()
  }
}

object TestServer {
  private val OpenMpiSettings = Map(
    "OMPI_ALLOW_RUN_AS_ROOT" -> "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM" -> "1",
    "OMPI_MCA_rmaps_base_oversubscribe" -> "1",
    "PRTE_MCA_rmaps_default_mapping_policy" -> ":oversubscribe"
  )

  def temporaryFolder(): Path =
    Files.createTempDirectory(Files.createDirectories(Paths.get("target/tmp").toAbsolutePath), "")
}
