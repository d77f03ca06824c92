package alchemist

import java.net.{InetAddress, ServerSocket, Socket}
import java.nio.charset.StandardCharsets.ISO_8859_1

import scala.util.Try

/** Forwards a port of loopback to a server's. `rewrite` sees what the server says, a read at a time. */
final class Tunnel(server: TestServer, rewrite: String => String = identity) extends AutoCloseable {
  private val entrance = new ServerSocket(0, 8, InetAddress.getLoopbackAddress)
  private val target = server.connection.path("port").asInt

  val port: Int = entrance.getLocalPort

  /** A connection file that leads through it. */
  val file: String = server.fileWith(_.put("port", port))

  inBackground(while (true) {
    val (near, far) = (entrance.accept(), new Socket(InetAddress.getLoopbackAddress, target))
    forward(near, far, identity)
    forward(far, near, rewrite)
  })

  /** Takes no more connections. Those that it has go on. */
  override def close(): Unit = entrance.close()

  private def forward(from: Socket, to: Socket, change: String => String): Unit = inBackground {
    val bytes = new Array[Byte](1 << 16)
    try {
      for (count <- Iterator.continually(from.getInputStream.read(bytes)).takeWhile(_ > 0)) {
        to.getOutputStream.write(
          change(new String(bytes, 0, count, ISO_8859_1)).getBytes(ISO_8859_1)
        )
      }
    } finally to.close()
  }

  private def inBackground(work: => Unit): Unit = {
    val thread = new Thread(() => Try(work))
    thread.setDaemon(true)
    thread.start()
  }
}

object Tunnel {

  /** Stands for a server of another protocol, of whose frames only the start is known. */
  def speaking(version: Int): String = s"ALC${version.toChar}"
}
