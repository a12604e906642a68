"""DuckDB's side of the benchmark. Arguments: RUNS scan|write FORMAT IN OUT.

Each run prints its case, seconds and checksum.
"""

import os
import sys
import time

import duckdb

COLUMNS = """{id: 'BIGINT', customer: 'VARCHAR', country: 'VARCHAR', url: 'VARCHAR', quantity: 'INTEGER',
    price: 'DOUBLE', paid: 'BOOLEAN', placed: 'TIMESTAMP', note: 'VARCHAR'}"""
SOURCES = {
    "csv": f"read_csv($files, header = true, columns = {COLUMNS})",
    "json": f"read_json($files, format = 'newline_delimited', columns = {COLUMNS})",
    "parquet": "read_parquet($files)",
}
CHECKSUM = """sum(id + strlen(customer) + strlen(url) + quantity + round(price * 100)::BIGINT + epoch_ms(placed) // 1000
    + paid::INTEGER + 2 * (country = 'España')::INTEGER + coalesce(strlen(note), 0))"""

runs, mode, fmt, source, out = sys.argv[1:]
db = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
db.execute("SET enable_progress_bar = false")
files = {"files": f"{source}/part-*"}
os.makedirs(out, exist_ok=True)
for run in range(int(runs)):
    start, checksum = time.perf_counter(), 0
    if mode == "scan":
        (checksum,) = db.execute(f"SELECT {CHECKSUM} FROM {SOURCES[fmt]}", files).fetchone()
    else:
        db.execute(f"COPY (FROM {SOURCES['parquet']}) TO '{out}/{run}' (FORMAT {fmt}, PER_THREAD_OUTPUT)", files)
    print(f"{mode}/{fmt}", time.perf_counter() - start, checksum)
