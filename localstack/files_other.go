//go:build !unix

package localstack

func limitFiles() {}
