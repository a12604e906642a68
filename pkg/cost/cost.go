// Package cost counts what an application uses on AWS, and prices it.
package cost

import (
	"strings"
	"sync"
)

// Requests counts calls to AWS by the rate at which they are billed.
type Requests struct {
	S3Reads      int64 `json:"s3Reads,omitzero"`
	S3Writes     int64 `json:"s3Writes,omitzero"` // listings too
	SQS          int64 `json:"sqs,omitzero"`
	DynamoReads  int64 `json:"dynamoReads,omitzero"`
	DynamoWrites int64 `json:"dynamoWrites,omitzero"`
	Invocations  int64 `json:"invocations,omitzero"`
}

// Plus returns the sum of r and o.
func (r Requests) Plus(o Requests) Requests {
	return Requests{
		r.S3Reads + o.S3Reads, r.S3Writes + o.S3Writes, r.SQS + o.SQS,
		r.DynamoReads + o.DynamoReads, r.DynamoWrites + o.DynamoWrites, r.Invocations + o.Invocations,
	}
}

// Minus returns what r has beyond o.
func (r Requests) Minus(o Requests) Requests {
	return r.Plus(Requests{-o.S3Reads, -o.S3Writes, -o.SQS, -o.DynamoReads, -o.DynamoWrites, -o.Invocations})
}

// Total is the number of requests of every kind.
func (r Requests) Total() int64 {
	return r.S3Reads + r.S3Writes + r.SQS + r.DynamoReads + r.DynamoWrites + r.Invocations
}

// Meter counts one process's requests. The zero Meter is ready, and is safe for
// concurrent use.
type Meter struct {
	mu       sync.Mutex
	requests Requests
}

// Count records one attempt at an operation, under the SDK's service ID and
// operation name, such as "S3" and "GetObject". Free calls are left out.
func (m *Meter) Count(service, operation string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	starts := func(verb string) bool { return strings.HasPrefix(operation, verb) }
	r := &m.requests
	switch {
	case service == "S3" && (starts("Get") || starts("Head")):
		r.S3Reads++
	case service == "S3" && !starts("Delete") && !starts("Abort"):
		r.S3Writes++
	case service == "SQS":
		r.SQS++
	case service == "DynamoDB" && (strings.Contains(operation, "Get") || starts("Query") || starts("Scan")):
		r.DynamoReads++
	case service == "DynamoDB" && strings.Contains(operation, "Item"):
		r.DynamoWrites++
	case service == "Lambda" && starts("Invoke"):
		r.Invocations++
	}
}

// Requests returns the totals so far.
func (m *Meter) Requests() Requests {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests
}
