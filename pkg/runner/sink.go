package runner

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/shuffle"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/wire"
)

func (h *host) newWriter(t *plan.Task, share *spill.Share, first, buckets, stride int) *shuffle.Writer {
	return shuffle.NewWriter(t.Context, shuffle.Target{
		Store: h.resources.Store, Key: t.Execution.Key, Compress: h.resources.Remote,
		First: first, Buckets: buckets, Stride: stride,
	}, share)
}

func finish(t *plan.Task, w *shuffle.Writer) (*wire.Output, error) {
	t.Check() // the user's code may have recovered from an abort
	out, err := w.Close()
	if err == nil {
		t.Execution.Metrics.ShuffleWrite = out.Ends[len(out.Ends)-1]
	}
	return out, err
}

// write runs the stage's node into its sink.
func (h *host) write(t *plan.Task, g *plan.Graph, spec *plan.Spec, split *plan.Split) (*wire.Output, error) {
	n := g.Nodes[spec.Node]
	t.SampleWindows = spec.Windows
	in := n.Open(t, split)
	buckets, stride := 1, 1
	if spec.Sink == plan.ToBuckets {
		n, buckets, stride = g.Nodes[spec.Reader], spec.Routing.Buckets, spec.Stride
	}
	share := t.Claim(n)
	w := h.newWriter(t, share, 0, buckets, stride)
	defer w.Abort()
	if buckets == 1 {
		share.Release() // the only bucket streams out
	}

	var keep *keeper
	switch spec.Sink {
	case plan.ToBuckets:
		route, coder := router(t, n, &spec.Routing, in, split.Partition), plan.NewCoder(in, spec.Routing.Scheme != plan.RoundRobin)
		in.Run(func() {
			key, payload := coder.Encode()
			t.Must(n, w.Add(route(key), key, payload))
		})
	case plan.ToSample:
		sample(t, in, spec.Samples, split.Partition, func(key, weight []byte) { t.Must(n, w.Add(0, key, weight)) })
	default:
		if spec.Sink == plan.ToCache {
			keep = h.newKeeper()
			w.Tee = func(records []byte) {
				if keep.admits(records) {
					keep.frames = append(keep.frames, bytes.Clone(records))
				}
			}
		}
		coder := plan.NewCoder(in, false)
		in.Run(func() {
			_, payload := coder.Encode()
			if t.Must(n, w.Add(0, nil, payload)); spec.MaxResult > 0 && w.Bytes() > spec.MaxResult {
				t.Must(n, plan.ResultTooLarge(spec.MaxResult))
			}
		})
	}
	out, err := finish(t, w)
	if err != nil {
		return nil, n.Blame(err)
	}
	if spec.Sink != plan.ToBuckets {
		t.Execution.Metrics.ShuffleWrite = 0 // results and cached blocks are no shuffle
	}
	if keep != nil && out.Stored {
		keep.put(out.Key)
	}
	return out, nil
}

// router returns a function that gives the bucket of the record in the slots.
func router(t *plan.Task, n *plan.Node, r *plan.Routing, in plan.Stream, partition int) func(key []byte) int {
	switch r.Scheme {
	case plan.RoundRobin:
		bucket := partition
		return func([]byte) int {
			bucket++
			return (bucket - 1) % r.Buckets
		}
	case plan.ByFunc:
		return func([]byte) int {
			bucket := n.Partition(in.Key)
			if bucket < 0 || bucket >= r.Buckets {
				t.Must(n, plan.Fatal(fmt.Errorf("the partition function returned %d, and must return from 0 to %d", bucket, r.Buckets-1)))
			}
			return bucket
		}
	case plan.ByRange:
		return r.Ranger()
	default:
		return r.Bucket
	}
}

// maxSampleKey is how much of a key is enough for a bound.
const maxSampleKey = 256

// sample yields a uniform choice of a stream's keys, with the records that each stands for.
func sample(t *plan.Task, in plan.Stream, count, partition int, yield func(key, weight []byte)) {
	key, random := plan.BindKey(in.Key), rand.New(rand.NewPCG(uint64(partition), 1))
	var chosen [][]byte
	seen := 0
	in.Run(func() {
		i := seen
		if seen++; i < count {
			chosen = append(chosen, nil)
		} else if i = random.IntN(seen); i >= count {
			return
		}
		k := key.Bytes()
		chosen[i] = append(chosen[i][:0], k[:min(len(k), maxSampleKey)]...)
	})
	weight := binary.LittleEndian.AppendUint64(nil, math.Float64bits(float64(seen)/float64(len(chosen))/t.SampledFraction))
	for _, k := range chosen {
		yield(k, weight)
	}
}

// relay regroups the frames of its inputs by bucket, without opening them.
func (h *host) relay(t *plan.Task, split *plan.Split) (*wire.Output, error) {
	span, err := codec.Unmarshal[plan.RelayRange](split.Data)
	if err != nil {
		return nil, err
	}
	w := h.newWriter(t, t.Budget.Claim(func(err error) { t.Stop(err); t.Check() }), span.First, span.Buckets, 1)
	defer w.Abort()
	err = h.reader.Read(t.Context, t.Execution.Task.Inputs[0], func(f shuffle.Frame) error {
		t.Execution.Metrics.ShuffleRead += int64(len(f))
		return w.AddFrame(f)
	})
	if err != nil {
		return nil, err
	}
	return finish(t, w)
}
