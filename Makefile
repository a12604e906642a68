export GOTOOLCHAIN := go1.27.3
export AWS_EC2_METADATA_DISABLED := true

.PHONY: test
test:
	go test ./...
