package alchemist

import java.io.{ByteArrayOutputStream, PrintStream}
import java.net.{InetAddress, ServerSocket}
import java.nio.file.{Files, Paths}

import scala.concurrent.duration._

import org.apache.spark.SparkConf
import org.apache.spark.mllib.linalg.distributed.RowMatrix
import org.apache.spark.mllib.linalg.{DenseMatrix, Vectors}

import alchemist.Alchemist.AlchemistContext
import alchemist.internal.control.NamedServer
import alchemist.internal.wire.Watch

class ContextSuite extends SparkSuite {

  /** Four partitions: two that are sent, and two that never end. */
  private def stalling = new RowMatrix(sc.range(0, 4, 1, 4).map { i =>
    while (i >= 2 && !org.apache.spark.TaskContext.get().isInterrupted()) Thread.sleep(20)
    Vectors.zeros(1000)
  })

  private def portOf(named: NamedServer) = named.reach(5.seconds, Watch.Never, persists = true) {
    (link, endpoint) =>
      link.close()
      endpoint.address.port
  }

  private def ranksOf(ac: AlchemistContext) =
    ac.status().workers.map(w => ProcessHandle.of(w.pid).get)

  test("a context gets every worker by default, and no more than there are") {
    closing(new AlchemistContext(sc, server = server.file)) { ac =>
      val a = ac.send(normal(3, 3))
      val status = ac.status()
      assert(ac.numWorkers == 4 && status.workers.map(_.rank) == (0 to 3))
      assert(status.contexts.map(context => (context.ranks, context.arrays)) == Seq((0 to 3, 1)))
      a.free()
    }
    assertFails[InputException]("5", "4")(new AlchemistContext(sc, 5, server.file))
    assertFails[InputException]("at least 1")(new AlchemistContext(sc, 0, server.file))
  }

  test("the argument comes first, then Spark's setting, then the environment") {
    val setting = new SparkConf(false).set("spark.alchemist.server", "b")
    val none = new SparkConf(false)
    val contents = Map("ALCHEMIST_CONNECTION" -> server.connection.toString)
    val both = contents + ("ALCHEMIST_SERVER" -> "c")
    assert(NamedServer.find(Some("a"), setting, both).get.source == "a")
    assert(NamedServer.find(None, setting, both).get.source == "b")
    assert(NamedServer.find(None, none, both).get.source == "c")
    assert(NamedServer.find(None, none, Map.empty).isEmpty)
    assert(
      portOf(NamedServer.find(None, none, contents).get) == server.connection.path("port").asInt
    )
  }

  test("a bare name in Spark's setting is sought among its files") {
    sc.addFile(server.file)
    val setting = new SparkConf(false).set("spark.alchemist.server", "al.json")
    assert(
      portOf(NamedServer.find(None, setting, Map.empty).get) == server.connection.path("port").asInt
    )
  }

  test("a context waits for its connection file to appear") {
    val late = server.folder.resolve("late.json")
    val opening = new Background(new AlchemistContext(sc, 1, late.toString))
    Thread.sleep(300)
    Files.move(Paths.get(server.fileWith(identity)), late)
    closing(opening.result())(ac => assert(ac.numWorkers == 1))
  }

  test("a named server never falls back to a private one") {
    val missing = server.folder.resolve("missing.json").toString
    assertFails[ServerLostException](missing)(new AlchemistContext(sc, 1, missing, timeout = 0.2))
    val stale = closing(new TestServer(1))(_.fileWith(identity))
    assertFails[ServerLostException]("cannot reach")(new AlchemistContext(sc, 1, stale, 0.2))
    assertFails[InputException]("memory", "private") {
      new AlchemistContext(sc, 1, server.file, options = Map("memory" -> "1G"))
    }
  }

  test("a wrong token or a garbled file is refused, and no token is shown") {
    sc.setLogLevel("INFO")
    try
      withContext { ac =>
        val token = server.connection.path("token").asText
        val garbled = server.folder.resolve("garbled.json")
        Files.write(garbled, s"""{"token": $token""".getBytes)
        val errors = Seq(
          intercept[AccessException](
            new AlchemistContext(sc, 1, server.fileWith(_.put("token", "x")))
          ),
          intercept[InputException](new AlchemistContext(sc, 1, garbled.toString)),
          intercept[InputException](new AlchemistContext(sc, 1, server.connection.toString))
        )
        val traces = new ByteArrayOutputStream
        errors.foreach(_.printStackTrace(new PrintStream(traces, true)))
        val lineage = ac.send(byRows(normal(3, 3))).rows.toDebugString
        val log = new String(Files.readAllBytes(Paths.get("target/spark.log")))
        val shown =
          Seq[AnyRef](
            traces,
            lineage,
            log,
            ac,
            ac.recovery.session.context,
            sc.getConf.toDebugString
          )
        assert(shown.indexWhere(_.toString.contains(token)) == -1 && log.contains("Got job"))
      }
    finally sc.setLogLevel("WARN")
  }

  test("a server of another protocol is refused at once, with the side to upgrade") {
    for ((version, older) <- Seq(0 -> "the server", 2 -> "this client", 200 -> "this client")) {
      closing(new Tunnel(server, _ => Tunnel.speaking(version))) { tunnel =>
        for (file <- Seq(tunnel.file, server.fileWith(_.removeAll().put("version", version)))) {
          val opening = new Background(new AlchemistContext(sc, 1, file, timeout = 600))
          val versions =
            Seq(s"speaks version $version of", s"${Alchemist.version}) speaks version 1;")
          assertFails[ServerLostException](versions :+ s"upgrade $older": _*)(opening.result())
        }
      }
    }
    closing(new Tunnel(server, _ => "HTTP/1.1 400 Bad Request")) { tunnel =>
      assertFails[AlchemistException]("does not speak")(new AlchemistContext(sc, 1, tunnel.file))
    }
  }

  test("a driver that reaches only the coordinator is relayed, and executors are not") {
    closing(new ServerSocket(0, 8, InetAddress.getLoopbackAddress)) { deaf =>
      val closed = closing(new Tunnel(server))(_.port)
      def misleading(port: Int) =
        new Tunnel(server, _.replaceAll("\"port\":\\d{5}", "\"port\":" + port))
      for (port <- Seq(closed, deaf.getLocalPort)) closing(misleading(port)) { tunnel =>
        closing(new AlchemistContext(sc, if (port == closed) 3 else 1, tunnel.file)) { ac =>
          val a = ac.send(normal(30, 4))
          assertClose(a.toLocalMatrix(), normal(30, 4), 0)
          if (port == closed) {
            assertFails[ServerLostException](s"127.0.0.1:$port", "--listen")(a.toRowMatrix())
            assertFails[ServerLostException](s"127.0.0.1:$port", "--listen")(
              ac.send(byRows(normal(4, 2)))
            )
          }
        }
      }
    }
  }

  test("AlMatrix uses the latest context still open") {
    withContext { first =>
      withContext(second => assert(AlMatrix(normal(1, 1)).context eq second))
      assert(AlMatrix(byRows(normal(1, 1))).context eq first)
    }
  }

  test("stopping a context frees its matrices, and may be repeated") {
    withContext { observer =>
      val ac = new AlchemistContext(sc, 2, server.file)
      val a = ac.send(normal(100, 100))
      assert(memoryUsed(observer) >= 8 * a.numRows() * a.numCols())
      ac.stop()
      ac.close()
      assert(memoryUsed(observer) == 0 && observer.status().contexts.size == 1)
    }
  }

  test("an unreachable matrix is freed, and its neighbour is not") {
    withContext { ac =>
      val kept = ac.send(normal(2, 2))
      val before = memoryUsed(ac)
      ac.send(normal(100, 100))
      eventually {
        System.gc()
        assert(memoryUsed(ac) == before)
      }
      assertClose(kept.toLocalMatrix(), normal(2, 2), 0)
    }
  }

  test("an interrupt cancels a send and its job") {
    withContext { ac =>
      val send = new Background(ac.send(stalling))
      eventually(assert(memoryUsed(ac) > 0))
      send.interrupt()
      intercept[InterruptedException](send.result())
      eventually(assert(memoryUsed(ac) == 0 && sc.statusTracker.getActiveJobIds().isEmpty))
      assert(ac.send(byRows(normal(3, 3))).numRows() == 3)
    }
  }

  test("a private server has the workers and budget asked for, and ends with its context") {
    val ranks = closing(new AlchemistContext(sc, 3, options = Map("memory" -> "32M"))) { ac =>
      assert(ac.status().workers.map(_.memoryLimit) == Seq.fill(3)(32L << 20))
      val large = new RowMatrix(sc.range(0, 20000, 1, 4).map(_ => Vectors.zeros(1000)))
      assertFails[OutOfMemoryException]("--memory")(ac.send(large))
      eventually(assert(memoryUsed(ac) == 0))

      // Together these products exceed the budget, but none is kept.
      val column = ac.send(DenseMatrix.ones(3000, 1))
      for (_ <- 1 to 12) assert(column.multiply(DenseMatrix.ones(1, 1000)).numCols() == 1000)
      ranksOf(ac)
    }
    assert(!ranks.exists(_.isAlive))
  }

  test("a private server's bad option is named") {
    assertFails[InputException]("--colour")(new AlchemistContext(sc, options = Map("colour" -> 1)))
  }

  test("without recovery, a server that dies during a send is lost, and the job ends") {
    closing(new AlchemistContext(sc, 2, recover = false)) { ac =>
      val send = new Background(ac.send(stalling))
      eventually(assert(memoryUsed(ac) > 0))
      ranksOf(ac).head.destroyForcibly()
      intercept[ServerLostException](send.result())
      eventually(assert(sc.statusTracker.getActiveJobIds().isEmpty))
      assertFails[ServerLostException]("does not recover")(ac.status())
    }
  }
}

class ImplicitContextSuite extends SparkSuite {
  test("the demo fails on a bad residual", OnOneSpark) {
    // MLlib takes the SVD from the Gram matrix, which loses singular values this small.
    val rows = (0 until 40).map(i => (0 until 12).map(j => 1.0 / (i + j + 1)).mkString(","))
    val file = Files.write(server.folder.resolve("hilbert.csv"), rows.mkString("\n").getBytes)
    val printed = new ByteArrayOutputStream
    assert(!Console.withOut(printed)(programs.Demo.run(sc, file.toString)))
    assert(printed.toString.contains("BAD"))
  }

  test("with no context, AlMatrix starts a private server, which ends with Spark") {
    val a = AlMatrix(byRows(normal(5, 2)))
    assertClose(a.toLocalMatrix(), normal(5, 2), 0)
    val ranks = a.context.status().workers.map(worker => ProcessHandle.of(worker.pid).get)
    sc.stop()
    assert(!ranks.exists(_.isAlive))
    assertFails[InputException]("Spark is not running")(AlMatrix(normal(1, 1)))
  }
}
