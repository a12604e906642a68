package cost

import (
	"math"
	"strings"
	"testing"
)

func TestCallsAreCountedAtTheirRate(t *testing.T) {
	for calls, want := range map[string]Requests{
		"S3 GetObject HeadObject": {S3Reads: 2},
		"S3 PutObject ListObjectsV2 CreateMultipartUpload UploadPart CompleteMultipartUpload": {S3Writes: 5},
		"S3 DeleteObject DeleteObjects AbortMultipartUpload":                                  {},
		"SQS SendMessageBatch ReceiveMessage DeleteQueue":                                     {SQS: 3},
		"DynamoDB GetItem Query":                                                              {DynamoReads: 2},
		"DynamoDB PutItem DeleteItem DescribeTable":                                           {DynamoWrites: 2},
		"Lambda Invoke GetAccountSettings":                                                    {Invocations: 1},
		"CloudFormation DescribeStacks":                                                       {},
	} {
		var m Meter
		words := strings.Fields(calls)
		for _, operation := range words[1:] {
			m.Count(words[0], operation)
		}
		if got := m.Requests(); got != want {
			t.Errorf("%s: got %+v, want %+v", calls, got, want)
		}
	}
}

func TestEstimate(t *testing.T) {
	const million = 1_000_000
	for _, c := range []struct {
		arch      string
		gbSeconds float64
		requests  Requests
		want      float64
	}{
		{"arm64", 1000 * 1769.0 / 1024 * 60, Requests{}, 1.382}, // 1,000 one-core functions for a minute
		{"amd64", 60_000, Requests{}, 1},
		{"arm64", 0, Requests{S3Reads: million}, 0.40},
		{"arm64", 0, Requests{S3Writes: million}, 5},
		{"arm64", 0, Requests{SQS: million}.Plus(Requests{Invocations: million}), 0.60},
		{"arm64", 0, Requests{DynamoReads: million, DynamoWrites: 2 * million}, 1.375},
	} {
		if got := Estimate(c.arch, c.gbSeconds, c.requests).Dollars; math.Abs(got-c.want) > 0.001 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestDollars(t *testing.T) {
	for amount, want := range map[float64]string{0: "$0.00", 0.000123: "$0.00012", 0.042: "$0.042", 0.5: "$0.50", 1234.567: "$1234.57"} {
		if got := Dollars(amount); got != want {
			t.Errorf("Dollars(%v) = %s, want %s", amount, got, want)
		}
	}
}
