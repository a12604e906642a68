// Package stack holds what a deployed stack and the programs that use it must
// agree on: its output, its functions' environment, and the names of things.
package stack

import (
	"encoding/json/v2"
	"errors"
	"fmt"
)

// Version is the revision of everything in this package, of the registry's
// items and of the worker's request. Drivers and stacks must have the same one.
const Version = 1

// OutputKey names the CloudFormation output that holds a Description as JSON.
const OutputKey = "Mayfly"

// The environment of the worker and sweeper functions.
const (
	BucketVariable      = "MAYFLY_BUCKET"
	TableVariable       = "MAYFLY_TABLE"
	QueuePrefixVariable = "MAYFLY_QUEUE_PREFIX"
)

// The table's two string keys, and its TTL attribute.
const (
	PartitionKey = "pk"
	SortKey      = "sk"
	TTLAttribute = "expires"
)

// The values of PartitionKey. Workers write only to WorkerRows.
const (
	AppRows        = "app"
	WorkerRows     = "worker"
	AllocationRows = "allocation"
)

// The bucket's key prefixes.
const (
	// BinaryPrefix holds executors' binaries, by SHA-256. Workers only read it.
	BinaryPrefix = "bin/"
	// AppsPrefix holds what applications need while they run.
	AppsPrefix = "apps/"
	// HistoryPrefix holds what outlives an application, such as its logs.
	HistoryPrefix = "history/"
)

// ParameterPrefix starts the name of a secret that is a Systems Manager
// parameter. Other secrets are in Secrets Manager.
const ParameterPrefix = "ssm:"

// Resources name the parts of a stack that its functions use.
type Resources struct {
	Bucket      string `json:"bucket"`
	Table       string `json:"table"`
	QueuePrefix string `json:"queuePrefix"` // starts every queue's name; at most 40 characters
}

// Description is all that a driver knows of a stack.
type Description struct {
	Version int `json:"version"`
	Resources
	Platform  string     `json:"platform"`          // of the functions, as GOOS/GOARCH
	Cores     int        `json:"cores"`             // the budget that all applications' functions share
	AppCores  int        `json:"appCores,omitzero"` // the cap on an application that sets none; zero is no cap
	Functions []Function `json:"functions"`         // the first is the default size
}

// Function is one size of worker function.
type Function struct {
	Name     string `json:"name"`
	Cores    int    `json:"cores"`
	MemoryMB int    `json:"memoryMB"`
}

// Memory returns the function's memory in bytes.
func (f Function) Memory() int64 { return int64(f.MemoryMB) << 20 }

// Parse reads the value of OutputKey. It refuses a stack of another Version,
// and says how to bring the two together.
func Parse(output string) (*Description, error) {
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal([]byte(output), &head); err != nil {
		return nil, fmt.Errorf("output %s: %w", OutputKey, err)
	}
	if head.Version > Version {
		return nil, fmt.Errorf("the stack has version %d, and this program knows version %d: "+
			"run `go get github.com/mayfly/mayfly@latest` and build it again", head.Version, Version)
	}
	if head.Version < Version {
		return nil, fmt.Errorf("the stack has version %d, and this program needs version %d: "+
			"run `cdk deploy` from the release of Mayfly that the program uses", head.Version, Version)
	}
	var d Description
	if err := json.Unmarshal([]byte(output), &d); err != nil {
		return nil, fmt.Errorf("output %s: %w", OutputKey, err)
	}
	if err := d.check(); err != nil {
		return nil, fmt.Errorf("output %s: %w", OutputKey, err)
	}
	return &d, nil
}

func (d *Description) check() error {
	if d.Bucket == "" || d.Table == "" || d.QueuePrefix == "" || d.Platform == "" || len(d.Functions) == 0 {
		return errors.New("it must name a bucket, a table, a queue prefix, a platform and a function")
	}
	for _, f := range d.Functions {
		if f.Name == "" || f.Cores < 1 || f.MemoryMB < 1 {
			return fmt.Errorf("function %q must have a name, cores and memory", f.Name)
		}
	}
	if d.Cores < 0 || d.AppCores < 0 {
		return errors.New("a number of cores is negative")
	}
	return nil
}

// BinaryKey returns where the binary with a hexadecimal SHA-256 is stored.
func BinaryKey(sha256 string) string { return BinaryPrefix + sha256 }

// AppPrefix returns what starts the key of each of an application's objects.
func AppPrefix(app string) string { return AppsPrefix + app + "/" }

// TaskQueue returns the name of an application's task queue.
func (r Resources) TaskQueue(app string) string { return r.QueuePrefix + app + "-tasks" }

// StatusQueue returns the name of an application's status queue.
func (r Resources) StatusQueue(app string) string { return r.QueuePrefix + app + "-status" }
