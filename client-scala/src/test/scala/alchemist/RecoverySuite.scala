package alchemist

import java.nio.file.{Files, Paths}

import scala.sys.process.stringSeqToProcess
import scala.util.Random

import org.apache.spark.SparkConf
import org.apache.spark.mllib.linalg.distributed.RowMatrix
import org.apache.spark.mllib.linalg.{DenseMatrix, SparseMatrix, Vectors}
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.functions.udf

import alchemist.Alchemist.AlchemistContext
import alchemist.internal.transfer.Download

/** A supervised server, with TLS, whose ranks are killed. */
class RecoverySuite extends SparkSuite {
  import ClusterSuite.{await, mark}

  override protected def newServer() =
    new TestServer(2, supervised = true, Seq("--tls", "--patience", "4", "--max-restarts", "100"))

  override protected def conf: SparkConf = super.conf.set("spark.sql.codegen.wholeStage", "false")

  private lazy val spark = SparkSession.builder().config(sc.getConf).getOrCreate()

  private def file(name: String) = server.folder.resolve(name).toString

  private def kill(ac: AlchemistContext, rank: Int = 1): Unit = {
    val process = ProcessHandle.of(ac.status().workers(rank).pid).get
    val session = ac.recovery.session
    process.destroyForcibly()
    eventually(assert(session.loss.isDefined))
  }

  private def warnings =
    "will be rebuilt".r
      .findAllIn(new String(Files.readAllBytes(Paths.get("target/spark.log"))))
      .size

  test(
    "matrices are rebuilt from Spark, a local matrix, a file and a saved matrix, with one warning"
  ) {
    val (a, b) = (normal(40, 5), SparseMatrix.sprandn(5, 5, 0.5, new java.util.Random(1)))
    withContext { ac =>
      ac.send(b.toDense).write(file("b.npy"))
      withContext(_.send(b).transpose().save("shared"))
      val (rows, read, loaded) = (ac.send(byRows(a)), ac.read(file("b.npy")), ac.load("shared"))
      val product = rows.multiply(b)
      val (result, svd) =
        (product.multiply(read).multiply(loaded), rows.computeSVD(2, computeU = true))
      val expected = Seq(result, svd.U).map(_.toLocalMatrix())
      Seq(rows, read, loaded, product).foreach(_.free())
      for (rank <- 0 to 1) {
        val before = warnings
        kill(ac, rank)
        assertClose(result.toLocalMatrix(), expected(0), 1e-13)
        assertClose(local(svd.U.toRowMatrix().rows.collect().toSeq), expected(1), 1e-12)
        assert(warnings == before + 1)
      }
      assertFails[InputException]("freed")(product.toLocalMatrix())
    }
  }

  test("a kill during a send, a routine or a fetch changes nothing") {
    withContext { ac =>
      val (begun, gate) = (file("send.begun"), file("send"))
      val rows = sc.range(0, 4, 1, 4).map { i =>
        if (i == 3) {
          mark(begun)
          await(gate)
        }
        Vectors.dense(i.toDouble)
      }
      def killedDuring[T](name: String, rank: Int)(work: => T): T = {
        val running = new Background(work)
        await(file(s"$name.begun"))
        kill(ac, rank)
        mark(file(name))
        eventually(assert(running.isDone))
        running.result()
      }
      val sent = killedDuring("send", 0)(ac.send(new RowMatrix(rows)))
      ac.registerLibrary("probe", server.probe)
      val made = killedDuring("call", 1)(ac.run("probe", "await", "text" -> file("call")))
      assertFails[ServerLostException]("probe.impure", "not marked pure") {
        killedDuring("impure", 1)(ac.run("probe", "impure", "text" -> file("impure")))
      }

      val (paused, resumed) = (file("fetch.begun"), file("fetch"))
      val blocks = killedDuring("fetch", 0) {
        Download.reshaped(sc, sent.array)(_.map { block =>
          mark(paused)
          await(resumed)
          block.values.toSeq
        })
      }
      assert(blocks.collect().flatten.toSeq == Seq(0, 1, 2, 3))
      assert(made.vector("int64")(5) == (1L << 40))
    }
  }

  test("what cannot be made again is an error that says why, and the context goes on", OnOneSpark) {
    withContext { ac =>
      ac.registerLibrary("probe", server.probe)
      mark(file("open"))
      val (buffer, gone) = (normal(3, 3), file("gone"))
      val rows = sc
        .parallelize(Seq(vector(1)), 1)
        .filter(_ => Files.exists(Paths.get(gone)) || sys.error("no more"))
      mark(gone)
      ac.send(buffer).write(file("c.npy"))
      val (changed, read, unreadable) =
        (ac.send(buffer), ac.read(file("c.npy")), ac.send(new RowMatrix(rows)))
      val impure = Seq.fill(2)(ac.run("probe", "impure", "text" -> file("open")).matrix("int64"))
      val factors = ac.run("probe", "fickle")
      factors.matrix("u").toLocalMatrix()
      val written = ac.run("probe", "fickle")
      written.matrix("u").write(file("u.npy"))
      impure(1).save("kept")
      buffer.values(4) += 1e-9
      ac.send(buffer).write(file("c.npy"), overwrite = true)
      Files.delete(Paths.get(gone))

      withContext { other =>
        val bystander = other.send(buffer)
        assertFails[LibraryException]("probe.crash crashed the server twice")(
          ac.run("probe", "crash")
        )
        assertClose(bystander.toLocalMatrix(), buffer, 0)
      }
      assertFails[InputException]("local matrix", "has changed")(changed.toLocalMatrix())
      assertFails[InputException]("io.read", "has changed")(read.toLocalMatrix())
      assertFails[InputException]("no longer be read", "no more")(unreadable.toLocalMatrix())
      assertFails[ServerLostException]("probe.impure", "not marked pure", "save")(
        impure(0).toLocalMatrix()
      )
      assertFails[ServerLostException]("other factors")(factors.matrix("v").toLocalMatrix())
      assertFails[ServerLostException]("other factors")(written.matrix("v").toLocalMatrix())
      assert(impure(1).toLocalMatrix()(0, 1) == -2)
    }
  }

  test("shuffled rows are put back in their first order, and arrays of one pass still pair") {
    val chance = udf(() => Math.random()).asNondeterministic()
    val frame = spark
      .range(300)
      .selectExpr("id", "id % 7 x", "id % 5 y")
      .repartition(3)
      .sortWithinPartitions(chance())
    val rows = byRows(normal(50, 2)).rows
      .repartition(2)
      .mapPartitions(all => Random.shuffle(all.toVector).iterator)
    withContext { ac =>
      val pair = ac.sendAll(frame, Seq("x", "y"))
      val sent = Seq(pair(0), ac.send(frame, id = "id"), ac.send(new RowMatrix(rows)))
      val expected = sent.map(_.toLocalMatrix())
      kill(ac)
      assert(sent.map(_.toLocalMatrix()) == expected)
      val product = pair(0).transpose().multiply(pair(1)).toLocalMatrix()
      assert(product(0, 0) == (0 until 300).map(i => (i % 7) * (i % 5)).sum)
    }
  }

  test("a long history gives way to a copy, and a streaming result outlives a loss and a resize") {
    withContext { ac =>
      val (first, one) = (DenseMatrix.zeros(2, 1), ac.send(DenseMatrix.ones(2, 1)))
      ac.resize(1)
      val sum = (1 to 1010).foldLeft(ac.send(first))((x, _) =>
        try x.add(one)
        finally x.free()
      )
      first.values(0) = 7 // Had it been kept as a source, this would be an error.
      val streamed = sum.toRowMatrix(streaming = true).rows.map(_(0))
      kill(ac)
      assert(streamed.collect().toSeq == Seq(1010, 1010) && ac.numWorkers == 1)
      ac.resize(2)
      assert(streamed.collect().toSeq == Seq(1010, 1010) && ac.numWorkers == 2)
      assertFails[InputException]("3", "2")(ac.resize(3))
    }
  }

  test("a rank that falls silent is noticed", OnOneSpark) {
    withContext { ac =>
      val a = ac.send(normal(4, 2))
      Seq("kill", "-STOP", ac.status().workers(0).pid.toString).!!
      assertClose(a.toLocalMatrix(), normal(4, 2), 0)
    }
  }

  test("saved matrices keep their keys, and are listed, replaced and deleted") {
    val frame = spark.range(3).selectExpr("concat('k', id) k", "id")
    withContext { ac =>
      val a = ac.send(frame, "id", id = "k", sparse = true)
      a.save("keyed")
      assertFails[InputException]("overwrite")(a.save("keyed"))
      withContext { other =>
        val loaded = other.load("keyed")
        assert(loaded.isSparse && loaded.toDF("id").collect().toSeq == frame.collect().toSeq)
        other.send(normal(1, 1)).save("keyed", overwrite = true)
      }
      kill(ac)
      assert(a.toDF("id").collect().toSeq == frame.collect().toSeq)
      assert(ac.saved().contains("keyed") && ac.load("keyed").numRows() == 1)
      ac.delete("keyed")
      assertFails[InputException]("keyed")(ac.load("keyed"))
      assertFails[InputException]("null")(ac.delete(null))
    }
  }

  test("only the pinned certificate is trusted, and large blocks pass under it") {
    withContext { ac =>
      val a = normal(1200, 500)
      assertClose(ac.send(byRows(a, 1)).toLocalMatrix(), a, 0)
    }
    val forged = server.fileWith(_.put("certificate", "0" * 64))
    assertFails[AccessException]("another certificate")(new AlchemistContext(sc, 1, forged))
    closing(new TestServer(1)) { plain =>
      val hopeful = plain.fileWith(_.put("certificate", "0" * 64))
      assertFails[AccessException]("does not use TLS")(new AlchemistContext(sc, 1, hopeful))
    }
  }

  test("a private server takes the new options, and comes back", OnOneSpark) {
    val options = Map[String, Any]("tls" -> true, "state_dir" -> file("private"), "patience" -> 30)
    closing(new AlchemistContext(sc, 1, options = options)) { ac =>
      val a = ac.send(normal(2, 2))
      a.save("a")
      kill(ac, 0)
      assertClose(a.add(ac.load("a")).subtract(a).toLocalMatrix(), normal(2, 2), 0)
    }
  }
}
