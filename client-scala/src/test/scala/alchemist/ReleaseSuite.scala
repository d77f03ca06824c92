package alchemist

import java.io.File
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, Path, Paths}

import scala.util.Properties

import org.apache.spark.ml.param.Params
import org.scalatest.funsuite.AnyFunSuite

import alchemist.ml.{KMeans, LinearRegression, LogisticRegression, PCA}

/** What the releases have promised, in `tests/release`, and the shape of the source. */
class ReleaseSuite extends AnyFunSuite {
  private def text(file: Path) = new String(Files.readAllBytes(file), UTF_8)

  /** The lines of every release's record of that name. */
  private def promised(name: String): Set[String] = {
    val records = new File("../tests/release").listFiles.map(_.toPath.resolve(name))
    val lines = records.filter(Files.exists(_)).flatMap(text(_).split("\n")).toSet
    // In Scala 2.12 the two are one type.
    if (!Properties.versionNumberString.startsWith("2.12")) lines
    else lines.map(_.replace("collection.Seq", "Seq"))
  }

  private def assertNone(lines: Iterable[String], problem: String): Unit =
    if (lines.nonEmpty) fail(lines.toSeq.sorted.mkString(s"$problem\n", "\n", ""))

  test("every promised name is still there, with its signature and defaults") {
    val gone = promised("scala.txt") -- PublicApi.lines
    assertNone(gone, "These are promised, so keep them as they were, and add an overload:")
  }

  test("nothing is public unless it is promised") {
    val added = PublicApi.lines -- promised("scala.txt")
    assertNone(added, "Make these private, or add them to tests/release/NEXT_VERSION/scala.txt:")
  }

  test("the stages keep their promised params, and their defaults") {
    val stages = Seq[Params](
      new PCA("uid"),
      new KMeans("uid"),
      new LinearRegression("uid"),
      new LogisticRegression("uid")
    )
    val found = for (stage <- stages; param <- stage.params) yield {
      val default = stage.getDefault(param).fold("")(value => s" = $value")
      s"${stage.getClass.getName}: ${param.name}$default"
    }
    val params = promised("scala-params.txt")
    assert(params.nonEmpty)
    assertNone(params -- found, "These are promised, and saved pipelines hold them:")
  }

  test("the manual has every public name") {
    val manual = Seq("scala", "linalg").map(page => text(Paths.get(s"../docs/$page.md"))).mkString
    val words = manual.split("\\W+").toSet
    val Named = """\w+ [\w.]*\.(\w+)(?:: (\w+)[(:].*)?""".r
    val names = PublicApi.lines.collect { case Named(owner, member) =>
      Option(member).getOrElse(owner)
    }
    assert(names("tallSkinnyQR"))
    // Spark's own manual has the stages' setters.
    val unlisted = names.filterNot(name => words(name) || name.matches("set[A-Z].*|toString|apply"))
    assertNone(unlisted, "docs/scala.md lacks these:")
  }

  test("the jar's version is that of its build") {
    assert(text(Paths.get("pom.xml")).contains(s"\n  <version>${Alchemist.version}</version>"))
  }

  test("an internal package imports only those before it, and of the public names only errors") {
    val order = Seq("wire", "control", "transfer", "recovery", "array", "mllib", "sql", "ml")
    val Import = """(?m)^import alchemist\.(\{[^}]*\}|.*)""".r
    val wrong = for {
      (name, place) <- order.zipWithIndex
      file <- new File(s"src/main/scala/alchemist/internal/$name").listFiles.toSeq
      imported <- Import.findAllMatchIn(text(file.toPath)).map(_.group(1))
      if !order.take(place).exists(earlier => imported.startsWith(s"internal.$earlier."))
      if !imported.split("[{},\\s]+").forall(word => word.isEmpty || word.endsWith("Exception"))
    } yield s"$name/${file.getName} imports $imported"
    assertNone(wrong, "These point the wrong way:")
  }
}
