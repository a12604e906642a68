#!/usr/bin/env bash
# Times the file formats on Mayfly, Spark and DuckDB; -h lists the options.
# Needs Java 17, about 8 GB of temporary disk, and micromamba for the first run.
set -euo pipefail
cd "$(dirname "$0")"

cache=${XDG_CACHE_HOME:-$HOME/.cache}
provide() { [ -d "$cache/$1" ] || micromamba create -q -y -p "$cache/$1" -c conda-forge python=3.12 "$2" >&2; }
provide spark-baseline pyspark=4.1.2
provide duckdb python-duckdb

export SPARK_HOME=$cache/spark-baseline/lib/python3.12/site-packages/pyspark SPARK_LOCAL_IP=127.0.0.1
jar=$cache/spark-baseline/formats.jar
[ "$jar" -nt Formats.scala ] || java -cp "$SPARK_HOME/jars/*" scala.tools.nsc.Main -usejavacp -d "$jar" Formats.scala

MAYFLY_PROGRESS=off exec go run . \
  -spark "'$SPARK_HOME/bin/spark-submit' --master 'local[*]' --driver-memory 8g \
    --driver-java-options '-XX:+UseParallelGC -Xms8g' --class Formats '$jar'" \
  -duckdb "'$cache/duckdb/bin/python' '$PWD/formats.py'" "$@"
