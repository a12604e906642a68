package plan

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
)

// Job is a builder under its name, by which executors find it.
type Job struct {
	Name string
	// Decode gives an argument for Describe.
	Decode func(data []byte) (any, error)
	// Describe is the user's builder. It returns the result.
	Describe func(g *Graph, arg any) *Value

	site Site
	err  error
}

var jobs sync.Map // of *Job, by name

// Define registers a job. A mistake is reported when the job is built.
func Define(j *Job) {
	j.site = Caller()
	if !initialising() {
		j.Reject(errors.New("it was defined after the program had started, so executors would not have it: assign Define to a package variable"))
		return
	}
	if other, taken := jobs.LoadOrStore(j.Name, j); taken {
		first := other.(*Job)
		j.Reject(fmt.Errorf("the name is taken by the job at %v: give each job its own", first.site))
		first.Reject(fmt.Errorf("the name is also used by the job at %v: give each job its own", j.site))
	}
}

// initialising reports whether package initialisation is calling.
func initialising() bool {
	var pcs [256]uintptr
	for frames, more := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs[:])]), true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); strings.HasPrefix(f.Function, "runtime.doInit") {
			return true
		}
	}
	return false
}

// Defined finds a job by name.
func Defined(name string) (*Job, bool) {
	j, found := jobs.Load(name)
	job, _ := j.(*Job)
	return job, found
}

// Reject records a mistake in the job's definition.
func (j *Job) Reject(err error) {
	if err != nil && j.err == nil {
		j.err = j.blame(err)
	}
}

func (j *Job) blame(err error) error {
	return Fatal(fmt.Errorf("job %q at %v: %w", j.Name, j.site, err))
}

// Err is the mistake in the job's definition, if any.
func (j *Job) Err() error { return j.err }

// Build calls the builder, and checks what it made.
func (j *Job) Build(arg any) (*Graph, error) {
	g := &Graph{}
	if err := Catch(func() error { g.Result = j.Describe(g, arg); return nil }); err != nil && g.err == nil {
		return nil, err
	}
	return g, g.Check()
}

// Unstable is the error for a builder that gave two different plans.
func (j *Job) Unstable() error {
	return j.blame(errors.New("its builder gave two different plans for one argument. Executors build the plan again, so it must depend on the argument alone: not on the clock, random numbers, files or the order of a map"))
}
