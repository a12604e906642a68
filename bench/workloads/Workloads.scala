import java.util.StringTokenizer
import scala.jdk.CollectionConverters._
import org.apache.spark.{HashPartitioner, SparkContext}
import org.apache.spark.rdd.RDD

/** The examples on Spark's RDD API. Arguments: WORKLOAD RUNS OUT INPUT...
  * Each run writes OUT/RUN and prints its seconds. */
object Workloads {
  val hashed = new HashPartitioner(16)

  def main(args: Array[String]): Unit = {
    val sc = new SparkContext()
    for (run <- 0 until args(1).toInt) {
      val began = System.nanoTime
      val in = args.drop(3).map(sc.textFile(_))
      val lines = args(0) match {
        case "wordcount" => wordcount(in(0))
        case "sort"      => sort(in(0))
        case "aggregate" => aggregate(in(0))
        case "join"      => join(in(0), in(1))
        case "pagerank"  => pagerank(in(0))
        case "kmeans"    => sc.parallelize(kmeans(in(0)), 1)
        case "tasks"     => sc.parallelize(Seq(sc.range(0, 10000, numSlices = 10000).reduce(_ + _).toString), 1)
      }
      lines.saveAsTextFile(args(2) + "/" + run)
      println(s"${args(0)} ${(System.nanoTime - began) / 1e9} 0")
      for (rdd <- sc.getPersistentRDDs.values) rdd.unpersist(true)
    }
    sc.stop()
  }

  def sums(pairs: RDD[(String, Long)]): RDD[String] = pairs.reduceByKey(hashed, _ + _).map(p => p._1 + "\t" + p._2)

  def wordcount(text: RDD[String]) =
    sums(text.flatMap(new StringTokenizer(_).asIterator.asScala).map(word => (word.asInstanceOf[String], 1L)))

  def sort(records: RDD[String]) =
    records.map(_.splitAt(10)).sortByKey(true, hashed.numPartitions).map(p => p._1.concat(p._2))

  /** The nth field, cut out as the Go programs do it, which is quicker than split. */
  def field(line: String, n: Int): String = {
    var from = 0
    var skipped = 0
    while (skipped < n) { from = line.indexOf(',', from) + 1; skipped += 1 }
    val to = line.indexOf(',', from)
    line.substring(from, if (to < 0) line.length else to)
  }

  def aggregate(visits: RDD[String]) =
    sums(visits.map(line => (line.substring(0, line.lastIndexOf('.', line.indexOf(','))), field(line, 3).toLong)))

  def join(visits: RDD[String], rankings: RDD[String]) =
    visits.map(line => (field(line, 1), (field(line, 2), field(line, 3).toLong)))
      .join(rankings.map(line => (field(line, 0), field(line, 1).toLong)), hashed)
      .map { case (_, (visit, rank)) => (visit._1, (visit._2, rank)) }
      .reduceByKey(hashed, (x, y) => (x._1 + y._1, x._2 + y._2))
      .map { case (day, total) => day + "\t" + total._1 + "\t" + total._2 }

  def pagerank(edges: RDD[String]) = {
    val links = edges.map { line =>
      val space = line.indexOf(' ')
      (java.lang.Long.parseLong(line, 0, space, 10), java.lang.Long.parseLong(line, space + 1, line.length, 10))
    }.groupByKey(hashed).mapValues(_.toArray).cache()
    (1 to 10).foldLeft(links.mapValues(_ => 1.0)) { (ranks, _) =>
      links.join(ranks, hashed).flatMap { case (_, (targets, rank)) =>
        val share = rank / targets.length
        targets.iterator.map(target => (target, share))
      }.reduceByKey(hashed, _ + _).mapValues(sum => 0.15 + 0.85 * sum)
    }.map(p => s"${p._1}\t${p._2}")
  }

  def kmeans(lines: RDD[String]): Seq[String] = {
    val points = lines.map(line => line.split(' ').map(java.lang.Double.parseDouble)).cache()
    val centres = points.take(32)
    val width = centres(0).length
    for (_ <- 1 to 10) {
      val current = centres.clone
      // A total's last place counts its points.
      val totals = points.keyBy(closest(current, _)).aggregateByKey(new Array[Double](width + 1), hashed)(
        (total, point) => { total(width) += 1; accumulate(total, point) }, accumulate).collect()
      for ((i, total) <- totals) centres(i) = total.take(width).map(_ / total(width))
    }
    centres.toSeq.zipWithIndex.map { case (centre, i) => centre.mkString(s"$i\t", "\t", "") }
  }

  def accumulate(total: Array[Double], more: Array[Double]): Array[Double] = {
    var i = 0
    while (i < more.length) { total(i) += more(i); i += 1 }
    total
  }

  def closest(centres: Array[Array[Double]], point: Array[Double]): Int = {
    var winner = 0
    var shortest = Double.PositiveInfinity
    var k = 0
    while (k < centres.length) {
      val centre = centres(k)
      var squares = 0.0
      var i = 0
      while (i < point.length) { val gap = point(i) - centre(i); squares += gap * gap; i += 1 }
      if (squares < shortest) { winner = k; shortest = squares }
      k += 1
    }
    winner
  }
}
