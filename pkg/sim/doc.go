// Package sim has only tests and benchmarks. They run Mayfly's real driver, in
// virtual time, on stacks that cannot be had in a test: one where everything
// fails, and a model of AWS with a thousand executors.
package sim
