package alchemist

import java.util.Locale

import com.fasterxml.jackson.databind.JsonNode

import alchemist.internal.wire.Json

/**
 * What a context's latest calls, sends and fetches cost. It prints as a table.
 *
 * @param records one for each, oldest first
 */
final class Profile private (val records: IndexedSeq[Profile.Record]) {

  /** The latest `count` records. */
  def takeRight(count: Int): Profile = new Profile(records.takeRight(count))

  override def toString: String = {
    val rows = Profile.Headings +: records.map(_.cells)
    val widths = rows.transpose.map(_.map(_.length).max)
    def aligned(cell: String, column: Int) = {
      val padding = " " * (widths(column) - cell.length)
      if (column < Profile.TextColumns) cell + padding else padding + cell
    }
    rows.map(_.zipWithIndex.map((aligned _).tupled).mkString("  ")).mkString("\n")
  }
}

/** The parts of a `Profile`. */
object Profile {
  private val TextColumns = 2
  private val Headings =
    Seq("name", "method", "seconds", "transfer", "redistribute", "compute", "mpi", "waiting") ++
      Seq("moved", "GFLOP/s", "peak memory")
  private val Units = Seq("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")

  /** One call, send or fetch. Times are in seconds, and sizes in bytes. */
  final class Record private[Profile] (json: JsonNode) {

    /** "send", "fetch", or a routine such as "linalg.qr". */
    val name: String = json.path("name").asText

    /** The methods that the routine chose, in order. */
    val method: String = json.path("method").asText

    /** The whole time on the server, less the wait for a turn. */
    val seconds: Double = json.path("seconds").asDouble

    /** The time in which rows moved between Spark and the workers. */
    val transfer: Double = json.path("transfer").asDouble

    /** The routine's own count, over all ranks. */
    val flops: Double = json.path("flops").asDouble

    /** Between Spark and the workers. */
    val bytesTransferred: Long = json.path("bytes_transferred").asLong

    /** Each worker's part. */
    val ranks: IndexedSeq[Rank] = Json.items(json.path("ranks")).map(new Rank(_))

    /** The time in changing layouts, as a mean over the ranks. */
    def redistribute: Double = mean(_.redistribute)

    /** The time in the routine itself, as a mean over the ranks. */
    def compute: Double = mean(_.compute)

    /** The part of `redistribute` and `compute` that was spent in MPI. */
    def mpi: Double = mean(_.mpi)

    /** The part of them that was spent waiting for other ranks to agree to go on. */
    def waiting: Double = mean(_.waiting)

    /** Between Spark and the workers, and among the workers. */
    def bytesMoved: Long = bytesTransferred + ranks.map(_.bytesReceived).sum

    /** `flops` over `seconds`, in billions. */
    def gflops: Double = if (seconds > 0) flops / seconds / 1e9 else 0

    /** The most that any worker held, its other arrays included. */
    def peakMemory: Long = ranks.map(_.peakMemory).max

    override def toString: String = new Profile(Vector(this)).toString

    private[Profile] def cells: Seq[String] = {
      val times = Seq(seconds, transfer, redistribute, compute, mpi, waiting)
      Seq(name, method) ++ times.map(figure("%.4f", _)) ++
        Seq(inUnits(bytesMoved), figure("%,.1f", gflops), inUnits(peakMemory))
    }

    private def mean(of: Rank => Double) = ranks.map(of).sum / ranks.size
  }

  /** One rank's part in a `Record`. Its messages and bytes are those of MPI. */
  final class Rank private[Profile] (json: JsonNode) {

    /** Its number in the server. */
    val rank: Int = json.path("rank").asInt

    /** Its time in changing layouts. */
    val redistribute: Double = json.path("redistribute").asDouble

    /** Its time in the routine itself. */
    val compute: Double = json.path("compute").asDouble

    /** The part of those two that it spent in MPI. */
    val mpi: Double = json.path("mpi").asDouble

    /** The part of them that it spent waiting for other ranks to agree to go on. */
    val waiting: Double = json.path("waiting").asDouble

    /** How many messages it sent. */
    val messages: Long = json.path("messages").asLong

    /** To other ranks. */
    val bytesSent: Long = json.path("bytes_sent").asLong

    /** From other ranks. */
    val bytesReceived: Long = json.path("bytes_received").asLong

    /** How often the ranks agreed to go on. */
    val agreements: Long = json.path("agreements").asLong

    /** The most that it held, its other arrays included. */
    val peakMemory: Long = json.path("peak_memory").asLong

    override def toString: String = s"Rank($rank: $messages messages, $bytesSent bytes sent)"
  }

  private[alchemist] def from(json: JsonNode): Profile =
    new Profile(Json.items(json.path("records")).map(new Record(_)))

  private def figure(format: String, value: Double) =
    if (value == 0) "-" else format.formatLocal(Locale.ROOT, value)

  private def inUnits(bytes: Long) = {
    val power = (BigInt(bytes).bitLength - 1).max(0) / 10
    if (power == 0) s"$bytes B"
    else s"${figure("%,.1f", bytes / Math.pow(1024, power.toDouble))} ${Units(power)}"
  }
}
