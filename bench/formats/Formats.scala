import java.time.Instant

import org.apache.spark.sql.{Dataset, Encoders, SparkSession}

case class Order(id: Long, customer: String, country: String, url: String, quantity: Int,
                 price: Double, paid: Boolean, placed: Instant, note: Option[String])

/** Spark's side of the benchmark. Arguments: RUNS scan|write FORMAT IN OUT.
  * Each run prints its case, seconds and checksum. */
object Formats {
  def checksum(o: Order): Long =
    o.id + o.customer.length + o.url.length + o.quantity + math.round(o.price * 100) + o.placed.getEpochSecond +
      (if (o.paid) 1 else 0) + (if (o.country == "Espa\u00f1a") 2 else 0) + o.note.fold(0)(_.length)

  def main(args: Array[String]): Unit = {
    val Array(runs, mode, format, in, out) = args
    val spark = SparkSession.builder().config("spark.ui.enabled", "false").config("spark.sql.session.timeZone", "UTC").getOrCreate()
    import spark.implicits._

    // The schema is given, so that Spark spends no pass on inferring it.
    val options = Map("header" -> "true", "escape" -> "\"")
    def orders(format: String): Dataset[Order] =
      spark.read.format(format).options(options).schema(Encoders.product[Order].schema).load(in).as[Order]

    for (run <- 1 to runs.toInt) {
      val start = System.nanoTime
      var sum = 0L
      if (mode == "scan") sum = orders(format).map(checksum).selectExpr("sum(value)").first().getLong(0)
      else orders("parquet").write.format(format).options(options).save(s"$out/$run")
      println(s"$mode/$format ${(System.nanoTime - start) / 1e9} $sum")
    }
    spark.stop()
  }
}
