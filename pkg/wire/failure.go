package wire

import "fmt"

// FailureKind sorts failures by what happens next.
type FailureKind uint8

const (
	// Failed counts against the task, which is tried again.
	Failed FailureKind = iota
	// Fatal would happen again, so it ends the job at once.
	Fatal
	// FetchFailed says that the Output under Key is missing or corrupt, and
	// must be computed again.
	FetchFailed
	// BlobMissing says that the driver must upload Blob again.
	BlobMissing
	// OutOfMemory is tried again on a larger executor, if there can be one.
	OutOfMemory
	// OutOfTime says that the task met its executor's deadline.
	OutOfTime
	// Lost says that the executor died or fell silent.
	Lost
	// Killed says that the driver asked for the task to stop.
	Killed
	// Returned says that the executor could not start the task, and gives it back.
	Returned
)

// Failure is why an execution gave no Output.
type Failure struct { //nolint:errname // it is first a part of a Status message
	Kind    FailureKind
	Message string
	Stack   string // of a panic, from the user's frames
	Key     string // with FetchFailed
	Blob    Hash   // with BlobMissing
}

// Fatalf makes an error that ends the job, since a retry would only repeat it.
func Fatalf(format string, args ...any) error {
	return &Failure{Kind: Fatal, Message: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string {
	if f.Stack == "" {
		return f.Message
	}
	return f.Message + "\n" + f.Stack
}
