import java.util.{Timer, TimerTask}
import java.util.concurrent.atomic.AtomicInteger
import scala.reflect.ClassTag
import scala.util.Try
import org.apache.spark.{SparkConf, SparkContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.scheduler.{SparkListener, SparkListenerJobStart, SparkListenerTaskEnd}

case class Flat(group: Int, id: Long, weight: Double)
case class Linked(id: Long, name: Option[String], tags: List[Int])

/** Spark's side of operators.go. Arguments: RUNS ROWS CASE=SECONDS...
  * Each run prints its case, seconds and checksum. One that outlasts its
  * SECONDS is stopped, and in place of a checksum prints how far it got. */
object Wide {
  def text(n: Long): String = "customer-" + n

  object Tasks extends SparkListener {
    val planned, succeeded = new AtomicInteger
    override def onJobStart(e: SparkListenerJobStart): Unit = planned.addAndGet(e.stageInfos.map(_.numTasks).sum)
    override def onTaskEnd(e: SparkListenerTaskEnd): Unit = if (e.taskInfo.successful) succeeded.incrementAndGet()
  }

  def main(args: Array[String]): Unit = {
    val sc = new SparkContext(new SparkConf().registerKryoClasses(Array(classOf[Flat], classOf[Linked])))
    sc.addSparkListener(Tasks)
    val (runs, rows, timer) = (args(0).toInt, args(1).toLong, new Timer(true))
    for (Array(name, limit) <- args.drop(2).map(_.split('=')); round <- 1 to runs) {
      val group = s"$name $round"
      sc.setJobGroup(group, name)
      settle(sc, limit.toDouble > 0)
      // Otherwise the first run is the warm-up.
      if (runs == 1 || limit.toDouble > 0) println(s"$name/warm-up 1 ${runCase(sc, name, rows / 100)}")
      settle(sc, false)
      val stop = new TimerTask { def run(): Unit = sc.cancelJobGroupAndFutureJobs(group) }
      if (limit.toDouble > 0) timer.schedule(stop, (1000 * limit.toDouble).toLong)
      val began = System.nanoTime
      val result = Try(runCase(sc, name, rows))
      val seconds = (System.nanoTime - began) / 1e9
      if (result.isFailure && limit.toDouble > 0 && !stop.cancel()) println(s"stopped $name $limit ${Tasks.succeeded} ${Tasks.planned}")
      else println(s"$name $seconds ${result.get}")
      stop.cancel()
    }
    sc.stop()
  }

  /** Clears away the last run, whose stopped tasks would take time from the next. */
  def settle(sc: SparkContext, mayHaveStopped: Boolean): Unit = {
    while (mayHaveStopped && sc.statusTracker.getExecutorInfos.exists(_.numRunningTasks > 0)) Thread.sleep(50)
    for (rdd <- sc.getPersistentRDDs.values) rdd.unpersist(true)
    if (mayHaveStopped) System.gc() // which has its shuffle files deleted, during the warm-up
    Tasks.planned.set(0)
    Tasks.succeeded.set(0)
  }

  def runCase(sc: SparkContext, name: String, rows: Long): Long = {
    val Array(operator, shape, keys) = name.split('/')
    val skewed = keys == "skewed"
    shape match {
      case "int"    => run[Long](sc, operator, rows, skewed, n => n, n => n)
      case "string" => run[String](sc, operator, rows, skewed, text, s => java.lang.Long.parseLong(s, 9, s.length, 10))
      case "struct" =>
        implicit val order: Ordering[Flat] = (a, b) => if (a.group != b.group) a.group - b.group else java.lang.Long.compare(a.id, b.id)
        run[Flat](sc, operator, rows, skewed, n => Flat((n % 1000).toInt, n, n / 4.0), _.id)
      case "pointers" =>
        implicit val order: Ordering[Linked] = (a, b) => java.lang.Long.compare(a.id, b.id)
        run[Linked](sc, operator, rows, skewed, n => Linked(n, Some(text(n)), List((n % 7).toInt, (n % 1000).toInt)), _.id)
    }
  }

  def keyOf(row: Long, keys: Long, skewed: Boolean): Long = {
    val g = (row + 1) * 0x9E3779B97F4A7C15L
    val h = ((g ^ (g >>> 32)) * 0xD6E8FEB86659FD93L) >>> 24
    if (skewed && (h >>> 30) % 10 < 3) 0 else h % keys
  }

  def run[T: ClassTag: Ordering](sc: SparkContext, operator: String, rows: Long, skewed: Boolean, of: Long => T, number: T => Long): Long = {
    val keys = math.max(1, rows / 10)
    val partitions = math.max(sc.defaultParallelism, (rows / 1000000).toInt)
    val range = sc.range(0, rows, 1, partitions)
    val facts = range.map(row => (of(keyOf(row, keys, skewed)), of(row)))
    val other = sc.range(0, keys, 1, partitions).map(n => (of(2 * n), of(n)))
    def add(r: RDD[Long]): Long = r.fold(0L)(_ + _)
    def sum(r: RDD[T]): Long = add(r.map(number))
    def sumPairs(r: RDD[(T, T)]): Long = add(r.map(p => number(p._1) + number(p._2)))
    val total = (values: IterableOnce[T]) => values.iterator.foldLeft(0L)(_ + number(_))
    operator match {
      case "narrow"         => sum(facts.filter(p => number(p._2) % 2 == 1).flatMap(p => Iterator(p._1, p._2)))
      case "mapPartitions"  => add(facts.keys.mapPartitions(in => Iterator(total(in))))
      case "cache"          => facts.cache(); sumPairs(facts) + sum(facts.keys)
      case "reduceByKey"    => sumPairs(facts.reduceByKey((a, b) => if (number(a) > number(b)) a else b))
      case "aggregateByKey" => add(facts.aggregateByKey(0L)(_ + number(_), _ + _).map(p => number(p._1) + p._2))
      case "groupByKey"     => add(facts.groupByKey().map(p => number(p._1) + total(p._2)))
      case "oneGroup"       => add(range.map(row => (0L, of(row))).groupByKey().map(p => total(p._2)))
      case "sortByKey"      => sumPairs(facts.sortByKey())
      case "distinct"       => sum(facts.keys.union(facts.values).distinct())
      case "repartition"    => sumPairs(facts.repartition(partitions + 1))
      case "subtractByKey"  => sumPairs(facts.subtractByKey(other))
      case "intersection"   => sum(facts.keys.intersection(other.keys))
      case "join"           => sumPairs(facts.join(other).values)
      case "fullJoin" =>
        add(facts.fullOuterJoin(other).map {
          case (_, (Some(l), Some(r))) => number(l) + number(r)
          case (k, _)                  => number(k)
        })
      case "cogroup" => add(facts.cogroup(other).map(p => number(p._1) + total(p._2._1) + total(p._2._2)))
      case "cartesian" =>
        val few = sc.range(0, math.sqrt(rows.toDouble).toLong, 1, 2).map(of)
        sumPairs(few.cartesian(few))
      case "zip"                 => sumPairs(facts.keys.zip(facts.values))
      case "zipWithIndex"        => add(facts.keys.zipWithIndex().map(p => p._2 ^ number(p._1)))
      case "sample"              => facts.sample(false, 0.8, 1).count()
      case "top"                 => total(facts.keys.top(100))
      case "collect"             => total(other.keys.collect())
      case "countApproxDistinct" => facts.keys.countApproxDistinct()
    }
  }
}
