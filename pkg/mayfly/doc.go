// Package mayfly runs typed, Spark-style jobs on this machine or on AWS Lambda.
//
// A program defines its jobs in package variables with [Define], and runs them
// from [Main]. A job's builder describes a plan: it starts from a source on its
// [Plan], transforms an [RDD] or [Pairs], and returns the [Value] of an action.
// Nothing is computed until [Job.Run].
//
// Executors run the same binary and call the builder again, once for each task.
// So job code may use its argument, broadcasts, and whatever the builder derives
// from them, but nothing that only the driver has, such as a flag.
//
// Records may be of any type without functions, channels or interfaces, and
// cross a shuffle unchanged. Keys may be of any such type without maps. They
// are equal by value, and ordered field by field. Job code must not change a
// record that it has passed on, the argument, or a broadcast.
package mayfly
