"""The examples that SQL can do, on DuckDB. Arguments as for Workloads.scala."""
import os
import sys
import time

import duckdb

workload, runs, out, *inputs = sys.argv[1:]


def table(i, delimiter, **columns):
    return (f"read_csv('{inputs[i]}', columns={columns}, delim='{delimiter}', "
            "header=false, quote='', escape='', auto_detect=false)")


def lines():
    return table(0, "\x01", line="VARCHAR")


def visits():
    return table(0, ",", address="VARCHAR", url="VARCHAR", day="VARCHAR", cents="BIGINT", agent="VARCHAR")


query = {
    "wordcount": lambda: f"""SELECT word, count(*) FROM
        (SELECT unnest(string_split(replace(line, '\t', ' '), ' ')) AS word FROM {lines()})
        WHERE word <> '' GROUP BY word""",
    "sort": lambda: f"SELECT line FROM {lines()} ORDER BY left(line, 10)",
    "aggregate": lambda: f"SELECT rtrim(address, '0123456789')[:-2], sum(cents) FROM {visits()} GROUP BY ALL",
    "join": lambda: f"""SELECT day, sum(cents), sum(rank)
        FROM {visits()} JOIN {table(1, ",", url="VARCHAR", rank="BIGINT")} USING (url) GROUP BY day""",
}[workload]()

for run in range(int(runs)):
    os.makedirs(f"{out}/{run}")
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        began = time.perf_counter()
        db.execute(f"COPY ({query}) TO '{out}/{run}/part-0' (FORMAT csv, HEADER false, DELIMITER '\t', QUOTE '', ESCAPE '')")
        print(workload, time.perf_counter() - began, 0)
