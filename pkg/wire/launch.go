package wire

import "time"

// LaunchVariable is the environment variable that puts a user's binary in
// executor mode. It holds a Launch as JSON.
const LaunchVariable = "MAYFLY_EXECUTOR"

// Launch tells an executor whom it serves and what it may use.
type Launch struct {
	App         string
	Executor    string // unique in the application
	Bucket      string
	TaskQueue   string // addresses
	StatusQueue string
	Cores       int
	Memory      int64     // bytes, for all cores together
	Deadline    time.Time // when the process will be killed; zero for never
	Scratch     string    // a folder that is removed after the executor ends
}
