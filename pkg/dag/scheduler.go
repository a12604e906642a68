package dag

import (
	"container/list"
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/pkg/wire"
)

// Job asks for the outputs of some partitions of a stage.
type Job struct {
	ID         int // unique in the application
	Run        int // holds every stage that the job touches, until EndRun
	Stage      *Stage
	Partitions []int // nil for all
	// Advisory says that no differing rerun would falsify what the caller does
	// with the outputs. Otherwise they have left once delivered.
	Advisory bool
	// Limit, if set, is given the totals of the requested outputs as they come in.
	// Its error ends the job, without waiting for the rest.
	Limit func(records, bytes int64) error
}

type job struct {
	Job
	run   *run
	final *node
	dirty bool // it is in Scheduler.dirty
	waits []*wait
}

func (j *job) overLimit() error {
	// The stage's totals are at hand, and mostly settle it.
	if j.Limit == nil || j.Limit(j.final.records, j.final.plain) == nil {
		return nil
	}
	var records, bytes int64
	for _, p := range j.Partitions {
		if output := j.final.parts[p].output; output != nil {
			records, bytes = records+output.Records, bytes+output.Bytes
		}
	}
	return j.Limit(records, bytes)
}

// wait is the partitions of one stage that a job needs and that have no output.
// It is in both job.waits and node.waits.
type wait struct {
	job     *job
	node    *node
	missing map[int]struct{}
}

// node is what is known of all stages with one ID.
type node struct {
	stage    *Stage // the newest description
	cut      *Stage // a newer one with no parents, which waits until no run holds the stage
	number   int
	depth    int // greater than those of its ancestors
	parents  []*node
	children map[*node]struct{}
	parts    []part
	missing  int   // the parts with no output
	bytes    int64 // in its outputs, as stored
	plain    int64 // the same before compression
	records  int64
	accums   bool // some part has had accumulators

	waits    []*wait
	open     bool
	attempts int

	holds   []*hold
	keepers []int         // for each Keep, its run
	idle    *list.Element // in Scheduler.idle, if it has outputs and nothing holds it
}

// part is one partition of a stage.
type part struct {
	output   *wire.Output // the winner's; nil while missing
	executor string       // where the output was last written or read
	launched bool         // only while output is nil and some wait lists it

	// These describe the version that descendants were computed from, so they
	// outlive a lost output.
	known  bool
	digest uint64
	accums []wire.Accum
}

type partRef struct {
	node      *node
	partition int
}

// Scheduler takes events through its methods, and queues its decisions for
// Drain. It does no I/O and is not safe for concurrent use.
type Scheduler struct {
	nodes    map[wire.Hash]*node
	numbered map[int]*node
	winners  map[string]partRef // by the output's key
	runs     map[int]*run
	jobs     map[int]*job
	dirty    []*job

	idle      list.List // of *node, least recently used first
	idleBytes int64
	inlined   int64
	numbers   int
	actions   []Action
}

// New returns a Scheduler with no jobs.
func New() *Scheduler {
	return &Scheduler{
		nodes:    map[wire.Hash]*node{},
		numbered: map[int]*node{},
		winners:  map[string]partRef{},
		runs:     map[int]*run{},
		jobs:     map[int]*job{},
	}
}

// Drain returns the decisions made since the last call. They must be carried
// out before the next event about a task.
func (s *Scheduler) Drain() []Action {
	actions := s.actions
	s.actions = nil
	return actions
}

func (s *Scheduler) emit(a Action) { s.actions = append(s.actions, a) }

// Submit adds a job. Its stages are launched by Plan.
func (s *Scheduler) Submit(request Job) {
	if request.Partitions == nil {
		request.Partitions = make([]int, request.Stage.Partitions)
		for p := range request.Partitions {
			request.Partitions[p] = p
		}
	}
	for _, p := range request.Partitions {
		if p < 0 || p >= request.Stage.Partitions {
			s.emit(Deliver{Job: request.ID, Err: fmt.Errorf("stage %s has no partition %d", request.Stage.Name, p)})
			return
		}
	}
	j := &job{Job: request, run: s.run(request.Run), final: s.intern(request.Stage)}
	s.hold(j.run, j.final).jobs++
	s.jobs[j.ID], j.run.jobs[j.ID] = j, j
	s.touch(j)
}

// Cancel fails a job. Partitions that another job needs go on.
func (s *Scheduler) Cancel(id int, cause error) {
	if j := s.jobs[id]; j != nil {
		s.fail(j, cause)
	}
}

// Inputs returns the blocks that a launched partition reads, or false if one
// has been lost since. The driver then reports the partition as Blocked.
func (s *Scheduler) Inputs(number, partition int) ([][]wire.Block, bool) {
	reads := s.numbered[number].reads(partition)
	inputs := make([][]wire.Block, len(reads))
	for i, read := range reads {
		for _, p := range s.nodes[read.Stage.ID].parts[read.Maps.Lo:read.Maps.Hi] {
			if p.output == nil {
				return nil, false
			}
			if read.Buckets.Lo == read.Buckets.Hi {
				continue
			}
			if block := p.output.Block(read.Buckets.Lo, read.Buckets.Hi); block.Length > 0 {
				inputs[i] = append(inputs[i], block)
			}
		}
	}
	return inputs, true
}

// Blocked says that a launched partition has no task any more, because an input
// was missing. It is launched again when its inputs are there.
func (s *Scheduler) Blocked(number, partition int) {
	n := s.numbered[number]
	n.parts[partition].launched = false
	for _, w := range n.waits {
		s.touch(w.job)
	}
}

// PartitionError is the error of a job that needs a partition which cannot be computed.
type PartitionError struct {
	Where string
	Cause error
}

func (e *PartitionError) Error() string { return e.Where + ": " + e.Cause.Error() }

func (e *PartitionError) Unwrap() error { return e.Cause }

// Failed says that a launched partition cannot be computed.
func (s *Scheduler) Failed(number, partition int, cause error) {
	n := s.numbered[number]
	n.parts[partition].launched = false
	err := &PartitionError{n.describe(partition), cause}
	for _, w := range slices.Clone(n.waits) {
		if _, needed := w.missing[partition]; needed {
			s.fail(w.job, err)
		}
	}
}

// Succeeded gives a launched partition its winning output.
func (s *Scheduler) Succeeded(number, partition int, output *wire.Output, executor string) {
	n := s.numbered[number]
	p := &n.parts[partition]
	p.launched = false
	if p.known && p.digest != output.Digest {
		if err := s.supersede(n, partition); err != nil {
			s.remove(output)
			s.Failed(number, partition, err)
			return
		}
	}
	if !p.known {
		p.known, p.digest, p.accums = true, output.Digest, output.Accums
		n.accums = n.accums || len(p.accums) > 0
	}
	p.executor = executor
	s.install(n, partition, output)
	s.noteReader(n, partition, executor)
	for _, w := range n.waits {
		delete(w.missing, partition)
		if len(w.missing) == 0 || w.job.overLimit() != nil {
			s.touch(w.job)
		}
	}
}

// noteReader records that the executor now has the partition's cached inputs.
func (s *Scheduler) noteReader(n *node, partition int, executor string) {
	if !slices.ContainsFunc(n.parents, func(p *node) bool { return p.stage.Kind == Cached }) {
		return
	}
	for _, read := range n.reads(partition) {
		if read.local() {
			s.nodes[read.Stage.ID].parts[read.Maps.Lo].executor = executor
		}
	}
}

// local reports whether the read is best done where its one block is cached.
func (r Read) local() bool { return r.Stage.Kind == Cached && r.Maps.Hi-r.Maps.Lo == 1 }

func (n *node) reads(partition int) []Read {
	if len(n.parents) == 0 {
		return nil
	}
	return n.stage.Reads(partition)
}

func (n *node) describe(partition int) string {
	text := fmt.Sprintf("stage %d (%s), partition %d", n.number, n.stage.Name, partition)
	if n.stage.Input != nil {
		if input := n.stage.Input(partition); input != "" {
			text += " (" + input + ")"
		}
	}
	return text
}

// touch has the job planned again.
func (s *Scheduler) touch(j *job) {
	if !j.dirty {
		j.dirty = true
		s.dirty = append(s.dirty, j)
	}
}

func (s *Scheduler) fail(j *job, err error) {
	s.finish(j, err)
	s.emit(Deliver{Job: j.ID, Err: err})
}

func (s *Scheduler) finish(j *job, err error) {
	delete(s.jobs, j.ID)
	delete(j.run.jobs, j.ID)
	j.run.holds[j.final].jobs--
	s.setWaits(j, nil, err)
}
