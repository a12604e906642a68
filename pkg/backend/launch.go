package backend

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/tasks"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// maxInlined is the most bytes of outputs that the driver keeps in memory,
	// give or take those of the tasks that are running when it is reached.
	maxInlined = 64 << 20
	// batchLimit leaves room in a message for the Offer around a Batch.
	batchLimit = queue.MaxBody - 16<<10
	// storeWorkers bounds the driver's requests to the store in one round.
	storeWorkers = 64
)

// outbox holds the batches of one round of launches.
type outbox struct {
	open      []*batch // for any executor
	addressed []*batch
	latest    map[batchKey]*batch // among the addressed
}

// batchKey is equal for addressed launches that can share a batch.
type batchKey struct {
	executor string
	stage    int
	terms    wire.Terms
}

type batch struct {
	wire.Batch
	batchKey
	id      int64
	needs   wire.Needs
	uploads []*upload // of the blobs that it needs
	parcel  string
}

// launch describes tasks, and puts them in the outbox.
func (b *Backend) launch(a tasks.Launch) {
	var into *batch
	for _, t := range a.Tasks {
		if !b.tasks.Tracks(t.ID) {
			continue
		}
		inputs, ok := b.dag.Inputs(t.Stage, t.Partition)
		if !ok {
			b.tasks.Recall(t.ID)
			b.dag.Blocked(t.Stage, t.Partition)
			continue
		}
		s := b.stages[t.Stage]
		if into == nil {
			into = b.batchFor(batchKey{a.Executor, t.Stage, a.Terms}, s)
			into.needs = a.Needs
			into.Tasks = slices.Grow(into.Tasks, len(a.Tasks))
		}
		task := wire.Task{ID: t.ID, Stage: t.Stage, Partition: t.Partition, Attempt: t.Attempt, Cores: max(s.Cores, 1), Inputs: inputs}
		if s.Split != nil {
			task.Split = s.Split(t.Partition)
		}
		into.Tasks = append(into.Tasks, task)
		if !b.services.Remote {
			b.unreported[t.ID] = s.event.Job
		}
		b.lastTask = max(b.lastTask, t.ID)
	}
}

func (b *Backend) batchFor(key batchKey, s *stage) *batch {
	o := &b.outbox
	if known := o.latest[key]; known != nil {
		return known
	}
	b.offers++
	fresh := &batch{batchKey: key, id: b.offers}
	fresh.Batch = wire.Batch{Blobs: b.attach(s), Terms: key.terms, NoInline: b.dag.Inlined() > maxInlined}
	for _, blob := range s.blobs {
		fresh.uploads = append(fresh.uploads, blob.upload)
	}
	if key.executor == "" {
		o.open = append(o.open, fresh)
		return fresh
	}
	if o.latest == nil {
		o.latest = map[batchKey]*batch{}
	}
	o.latest[key], o.addressed = fresh, append(o.addressed, fresh)
	return fresh
}

// send empties the outbox.
func (b *Backend) send() {
	o := b.outbox
	batches := slices.Concat(o.open, o.addressed)
	if len(batches) == 0 {
		return
	}
	b.outbox = outbox{}
	b.helpers.Go(func() {
		var parcel string
		bodies, err := b.encode(batches, &parcel)
		if err == nil {
			err = queue.Persist(b.ctx, outage, func() error { return b.services.Tasks.Send(b.ctx, bodies...) })
		}
		if err != nil || parcel != "" || slices.ContainsFunc(batches, func(b *batch) bool { return b.parcel != "" }) {
			b.post(func() { b.sent(batches, parcel, err) })
		}
	})
}

// encode stores what must be in the store, and returns the messages: one for
// each open batch, and a copy of the addressed ones for each executor named.
func (b *Backend) encode(batches []*batch, parcel *string) ([][]byte, error) {
	named := map[string]bool{}
	for _, batch := range batches {
		if batch.executor != "" {
			named[batch.executor] = true
		}
	}
	// Every copy holds every share, so large ones go by reference.
	copyLimit := batchLimit / max(1, len(named))
	shares := make([]wire.Share, len(batches))
	var group errgroup.Group
	group.SetLimit(storeWorkers)
	for i, batch := range batches {
		limit := batchLimit
		if batch.executor != "" {
			limit = copyLimit
		}
		sealed := wire.Seal(batch.Batch)
		shares[i] = wire.Share{Executor: batch.executor, Batch: sealed}
		if len(sealed) <= limit && len(batch.uploads) == 0 {
			continue
		}
		group.Go(func() (err error) {
			for _, upload := range batch.uploads {
				if err := upload.wait(b.ctx); err != nil {
					return err
				}
			}
			shares[i].Batch, batch.parcel, err = wire.Fit(b.ctx, b.services.Store, sealed, limit)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var bodies [][]byte
	for len(shares) > 0 && shares[0].Executor == "" {
		bodies = append(bodies, wire.Seal(wire.Offer{ID: batches[0].id, Shares: shares[:1], Needs: batches[0].needs}))
		batches, shares = batches[1:], shares[1:]
	}
	if len(shares) == 0 {
		return bodies, nil
	}
	body, key, err := wire.Fit(b.ctx, b.services.Store, wire.Seal(wire.Offer{ID: batches[0].id, Shares: shares}), copyLimit)
	*parcel = key
	return append(bodies, slices.Repeat([][]byte{body}, len(named))...), err
}

// sent notes the parcels of a round, and fails its tasks if it was not sent.
func (b *Backend) sent(batches []*batch, parcel string, err error) {
	b.keepParcel(batches[len(batches)-1].stage, parcel)
	for _, batch := range batches {
		b.keepParcel(batch.stage, batch.parcel)
		if err == nil {
			continue
		}
		for _, t := range batch.Tasks {
			if b.tasks.Tracks(t.ID) {
				for _, blob := range b.stages[t.Stage].blobs {
					b.renew(blob, t.ID)
				}
			}
			delete(b.unreported, t.ID)
			b.tasks.Unsent(t.ID, err)
			b.apply()
		}
	}
}

// keepParcel has a parcel deleted when the stage's attempt ends.
func (b *Backend) keepParcel(number int, key string) {
	switch s := b.stages[number]; {
	case key == "":
	case s != nil && s.event != nil:
		s.parcels = append(s.parcels, key)
	default:
		b.garbage = append(b.garbage, key)
	}
}
