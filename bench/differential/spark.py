"""Evaluates each case's expression on each input, and prints the answers as main.go renders its own."""
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from operator import add

from pyspark.accumulators import AccumulatorParam
from pyspark.sql import SparkSession

request = json.load(open(sys.argv[1], encoding="utf-8"))
spark = (SparkSession.builder.master("local[4]").config("spark.ui.enabled", "false").config("spark.log.level", "OFF")
         .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1").getOrCreate())
sc = spark.sparkContext
sc.setCheckpointDir(os.path.join(os.path.dirname(sys.argv[1]), "checkpoints"))
SCHEMA = "ID long, Text string, Real double"


class Union(AccumulatorParam):
    def zero(self, _):
        return set()

    def addInPlace(self, a, b):
        return a | b


def accumulate(zero, param, action):
    total = sc.accumulator(zero, param)
    action(total)
    return total.value


def checkpointed(rdd):
    rdd.checkpoint()
    rdd.count()
    return rdd


def about(count, mean):
    return abs(count - mean) <= 5 * math.sqrt(mean) + 1


def render(v):
    if isinstance(v, str):
        return '"' + v + '"'
    if isinstance(v, (bytes, bytearray)):
        return render(v.decode())
    if isinstance(v, bool):
        return str(v).lower()
    if isinstance(v, float):
        return "%.9g" % v
    if isinstance(v, Iterable):
        return "[" + " ".join(items(v)) + "]"
    return "none" if v is None else str(v)


def items(v):
    if isinstance(v, Mapping):
        v = v.items()
    return [render(e) for e in v] if isinstance(v, Iterable) and not isinstance(v, str) else [render(v)]


def names(given):
    """The names that expressions use. parallelize itself would cut the partitions at other places."""
    def rdd(records):
        size, n = len(records), given["Partitions"]
        return sc.parallelize([records[size * i // n:size * (i + 1) // n] for i in range(n)], n).flatMap(lambda part: part)

    ints, words, reals = given["Ints"], given["Words"], [float(x) for x in given["Reals"]]
    rows = list(zip(ints, words, reals))
    return dict(
        globals(), ints=ints, rows=rows, n=given["Partitions"], folder=given["Folder"],
        a=rdd(ints), b=rdd(given["Others"]), s=rdd(words), x=rdd(reals), kv=rdd(list(zip(words, ints))),
        kw=rdd(list(zip(given["OtherWords"], given["Others"]))), table=lambda: spark.createDataFrame(rdd(rows), SCHEMA))


def answer(question):
    try:
        return {"Items": items(eval(question["Python"], names(request["Inputs"][question["Input"]])))}
    except Exception as e:
        lines = str(e).strip().splitlines() or [""]
        cause = next((line for line in reversed(lines) if "Error:" in line and not line.startswith("\t")), lines[0])
        return {"Items": ["error"], "Cause": type(e).__name__ + ": " + cause}


with ThreadPoolExecutor(4) as pool:
    json.dump(list(pool.map(answer, request["Questions"])), sys.stdout)
spark.stop()
