package alchemist

import java.nio.file.Files

import scala.sys.process._

import org.apache.spark.mllib.linalg.DenseMatrix

import alchemist.Alchemist.AlchemistContext
import alchemist.libA.QRDecomposition

class PluginSuite extends SparkSuite {
  private def withProbe(body: AlchemistContext => Any): Unit = withContext { ac =>
    ac.registerLibrary("probe", server.probe)
    body(ac)
  }

  test("libA factors a matrix") {
    val a = normal(90, 7)
    onOneToFourWorkers { ac =>
      ac.registerLibrary("libA", "alchemist config --library libA".!!.trim)
      val (q, r) = QRDecomposition(AlMatrix(indexed(a, 0L until 90L)))
      assertClose(q.multiply(r).toLocalMatrix(), a, 1e-13)
      assertClose(r.toLocalMatrix(), q.context.send(a).tallSkinnyQR().R, 1e-12)
    }
  }

  test("scalars make the round trip") {
    withProbe { ac =>
      val result = ac.run(
        "probe",
        "echo",
        "flag" -> true,
        "count" -> Long.MaxValue,
        "real" -> 1e-9,
        "text" -> "σ₁ \"x\"",
        "blob" -> Array[Byte](0, -1, 2)
      )
      assert(result.names == Seq("flag", "count", "real", "text", "blob"))
      assert(result.boolean("flag") && result.long("count") == Long.MaxValue)
      assert(result.double("real") == 1e-9 && result.string("text") == "σ₁ \"x\"")
      assert(result.bytes("blob").toSeq == Seq(0, -1, 2))
      assertFails[InputException]("too large")(result.int("count"))
      for (real <- Seq(Double.NaN, Double.PositiveInfinity, Double.NegativeInfinity)) {
        assert(ac.run("probe", "echo", "real" -> real).double("real").compare(real) == 0)
      }
    }
  }

  test("options and sequences are arguments") {
    withProbe { ac =>
      val result = ac.run("probe", "echo", "count" -> Some(3), "real" -> None)
      assert(result.names == Seq("count") && result.int("count") == 3)
      for (terms <- Seq[AnyRef](Seq(1.5, 2.5), Array(1, 3))) {
        assert(ac.run("probe", "sum", "terms" -> terms).double("total") == 4)
      }
    }
  }

  test("arrays of other element types come back as doubles") {
    val expected = Map(
      "float32" -> vector(0.5, 1.5, -2.5, 3.5, 4.5, 5.5),
      "int64" -> vector(1, -2, 3, 4, 5, Math.pow(2, 40)),
      "bool" -> vector(1, 0, 0, 1, 1, 1)
    )
    withProbe { ac =>
      val result = ac.run("probe", "types")
      for ((name, values) <- expected) {
        assert(result.vector(name) == values)
        val rows = result.matrix(name).rows.collect().toSeq
        assertClose(local(rows), new DenseMatrix(3, 2, values.toArray, true), 0)
      }
    }
  }

  test("an array with one axis is a column") {
    withContext { ac =>
      val s = ac.run("linalg", "svdvals", "a" -> DenseMatrix.diag(vector(2, 3))).matrix("s")
      assertClose(s.toLocalMatrix(), new DenseMatrix(2, 1, Array(3, 2)), 1e-15)
    }
  }

  test("each mistake has its class of error, and the context lives on") {
    val junk = Files.write(server.folder.resolve("junk.so"), "no plugin".getBytes).toString
    val outside = Files.createFile(TestServer.temporaryFolder().resolve("other.so")).toString
    withProbe { ac =>
      assertFails[LibraryException]("junk.so")(ac.registerLibrary("junk", junk))
      assertFails[AccessException]("--library-dir")(ac.registerLibrary("other", outside))
      assertFails[LibraryException]("nothing")(ac.run("nothing", "echo"))
      assertFails[LibraryException]("missing")(ac.run("probe", "missing"))
      assertFails[NumericalException]("diverged")(ac.run("probe", "diverge"))
      assertFails[InputException]("count")(ac.run("probe", "echo", "count" -> "three"))
      assertFails[InputException]("text is null")(ac.run("probe", "echo", "text" -> null))
      assertFails[InputException]("more than once")(
        ac.run("probe", "echo", "real" -> 1, "real" -> 2)
      )
      val result = ac.run("probe", "echo", "count" -> 3)
      assertFails[InputException]("count: int")(result.matrix("count"))
      assertFails[InputException]("named total")(result.double("total"))
    }
  }

  test("an interrupt cancels a call, and the context lives on") {
    withProbe { ac =>
      val call = new Background(ac.run("probe", "endless"))
      Thread.sleep(500)
      assert(!call.isDone)
      call.interrupt()
      intercept[InterruptedException](call.result())
      assert(ac.run("probe", "echo", "count" -> 3).int("count") == 3)
    }
  }

  test("stopping a context ends a call on another thread") {
    withProbe { ac =>
      val call = new Background(ac.run("probe", "endless"))
      Thread.sleep(300)
      ac.stop()
      assertFails[InputException]("closed")(call.result())
    }
  }

  test("without recovery, a rank that dies during a call is a lost server") {
    closing(new AlchemistContext(sc, 2, recover = false)) { ac =>
      ac.registerLibrary("probe", server.probe)
      val rank = ProcessHandle.of(ac.status().workers(1).pid).get
      val call = new Background(ac.run("probe", "endless"))
      Thread.sleep(300)
      rank.destroyForcibly()
      intercept[ServerLostException](call.result())
      intercept[ServerLostException](ac.status())
    }
  }
}
