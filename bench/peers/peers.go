// Package peers installs and runs Spark and DuckDB for the benchmarks, and
// measures any command. It needs micromamba, and Java 17 for Spark.
package peers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const sparkPackage = "pyspark=4.1.2"

// Result is what a command printed and took.
type Result struct {
	Output  string
	Seconds float64
	Peak    int64 // resident bytes of its largest process
}

// Measure runs a command.
func Measure(cmd *exec.Cmd) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := forgetPeak(); err != nil {
		return Result{}, err
	}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return Result{}, fmt.Errorf("%s: %w\n%s", cmd, err, stderr.Bytes()[max(0, stderr.Len()-4096):])
	}
	return Result{stdout.String(), time.Since(start).Seconds(), peak(cmd.ProcessState)}, nil
}

// install returns a conda environment with a package from conda-forge.
func install(ctx context.Context, name, spec string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, name)
	if _, err = os.Stat(prefix); err != nil {
		_, err = Measure(exec.CommandContext(ctx, "micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", "python=3.12", spec))
	}
	return prefix, err
}

// Spark compiles a Scala object and runs it on every core, with Kryo, the
// parallel collector and an 8 GB heap.
func Spark(ctx context.Context, object, source string, args ...string) (Result, error) {
	prefix, err := install(ctx, "spark-baseline", sparkPackage)
	if err != nil {
		return Result{}, err
	}
	home := filepath.Join(prefix, "lib/python3.12/site-packages/pyspark")
	stem := filepath.Join(prefix, fmt.Sprintf("%s-%.6x", object, sha256.Sum256([]byte(source))))
	if _, err := os.Stat(stem + ".jar"); err != nil {
		if err := os.WriteFile(stem+".scala", []byte(source), 0o600); err != nil {
			return Result{}, err
		}
		_, err := Measure(exec.CommandContext(ctx, "java", "-cp", home+"/jars/*", "scala.tools.nsc.Main", "-usejavacp", "-d", stem+".jar", stem+".scala"))
		if err != nil {
			return Result{}, err
		}
	}
	cmd := exec.CommandContext(ctx, home+"/bin/spark-submit", append([]string{
		"--master", "local[*]", "--driver-memory", "8g", "--driver-java-options", "-XX:+UseParallelGC -Xms8g",
		"--conf", "spark.serializer=org.apache.spark.serializer.KryoSerializer", "--conf", "spark.ui.enabled=false",
		"--conf", "spark.log.level=ERROR", "--class", object, stem + ".jar",
	}, args...)...)
	cmd.Env = append(os.Environ(), "SPARK_HOME="+home, "SPARK_LOCAL_IP=127.0.0.1")
	return Measure(cmd)
}

// DuckDB runs a Python program that can import duckdb.
func DuckDB(ctx context.Context, source string, args ...string) (Result, error) {
	prefix, err := install(ctx, "duckdb", "python-duckdb")
	if err != nil {
		return Result{}, err
	}
	return Measure(exec.CommandContext(ctx, prefix+"/bin/python", append([]string{"-c", source}, args...)...))
}

// PySpark runs a Python program that can import pyspark.
func PySpark(ctx context.Context, source string, args ...string) (Result, error) {
	prefix, err := install(ctx, "spark-baseline", sparkPackage)
	if err != nil {
		return Result{}, err
	}
	cmd := exec.CommandContext(ctx, prefix+"/bin/python", append([]string{"-c", source}, args...)...)
	cmd.Env = append(os.Environ(), "PYSPARK_PYTHON="+cmd.Path, "SPARK_LOCAL_IP=127.0.0.1", "TZ=UTC")
	return Measure(cmd)
}
