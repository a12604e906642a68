// Package jobtest tests whole jobs that read and write files: on a local master
// and an emulated one, on disk and in a stand-in for S3. It has only tests.
package jobtest
