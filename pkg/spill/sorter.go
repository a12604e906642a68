package spill

import "bytes"

// Sorter orders records by key bytes, keeping equal keys in the order added.
// What does not fit in its share goes to disk as sorted runs. The bytes that it
// yields are never reused.
type Sorter struct {
	share   *Share
	records arena
	entries []entry
	radix   radix
	sorted  bool
	touched uint32
	levels  []level // runs on disk; a higher level's are longer and older
}

// level is a file of runs of about one length.
type level struct {
	file *File
	runs []*run
}

// run is sorted records on disk, in blocks that each hold whole records.
type run struct {
	file   *File
	blocks []block
}

// block notes how many records it holds if all have the key that the block
// before ends with, so that the end of a large group is found without reading it.
type block struct {
	Extent
	repeats int
}

const (
	blockBytes = 128 << 10
	maxFanIn   = 128
)

// NewSorter returns an empty Sorter.
func NewSorter(share *Share) *Sorter {
	s := &Sorter{share: share}
	s.radix.records = &s.records
	return s
}

// Add copies a record into the sorter.
func (s *Sorter) Add(key, payload []byte) {
	held := s.records.bytes
	s.enter(key, s.records.add(key, payload))
	if s.records.bytes != held {
		s.spillIfFull()
	}
}

// Adopt adds well-formed records without copying them. They must never change.
func (s *Sorter) Adopt(records []byte) {
	chunk := s.records.adopt(records)
	for rest := records; len(rest) > 0; {
		r := ref{chunk, uint32(len(records) - len(rest))}
		var key []byte
		key, _, rest = NextRecord(rest)
		s.enter(key, r)
	}
	s.spillIfFull()
}

func (s *Sorter) enter(key []byte, r ref) {
	if len(s.entries) == 0 {
		s.radix.width = len(key)
	} else if len(key) != s.radix.width {
		s.radix.width = -1
	}
	s.entries = append(doubled(s.entries), entry{Prefix(key), r})
}

func (s *Sorter) spillIfFull() {
	// An entry needs room in a slice that doubles, and in the sort's scratch.
	if s.records.bytes+3*entryBytes*int64(len(s.entries)) > s.share.Limit() {
		s.spill()
	}
}

func (s *Sorter) spill() {
	s.radix.sort(s.entries, 0)
	s.writeRun(0, s.scanMemory)
	s.records.reset()
	s.entries = s.entries[:0]

	fanIn := int(min(maxFanIn, max(4, s.share.Limit()/(2*blockBytes))))
	for i := 0; len(s.levels[i].runs) >= fanIn; i++ {
		s.writeRun(i+1, mergeRuns(s.levels[i].runs).scan)
		s.levels[i].file.Close()
		s.levels[i] = level{}
	}
}

func (s *Sorter) writeRun(depth int, records func(yield func(key, payload []byte))) {
	if depth == len(s.levels) {
		s.levels = append(s.levels, level{})
	}
	l := &s.levels[depth]
	if l.file == nil {
		l.file = s.share.NewFile()
	}
	r := &run{file: l.file}
	var data, last, before []byte
	count := 0
	flush := func() {
		if len(r.blocks) == 0 || !bytes.Equal(last, before) {
			count = 0
		}
		r.blocks = append(r.blocks, block{l.file.Append(data), count})
		data, before, count = data[:0], last, 0
	}
	records(func(key, payload []byte) {
		if len(data) > 0 && len(data)+RecordSize(key, payload) > blockBytes {
			flush()
		}
		data, last = AppendRecord(data, key, payload), key
		count++
	})
	flush()
	l.runs = append(l.runs, r)
}

// finish ends the adding, with the records all in memory or all on disk.
func (s *Sorter) finish() {
	if s.sorted {
		return
	}
	s.sorted = true
	if len(s.levels) == 0 {
		s.radix.sort(s.entries, 0)
		return
	}
	if len(s.entries) > 0 {
		s.spill()
	}
	s.entries, s.radix.scratch = nil, nil
}

func (s *Sorter) scanMemory(yield func(key, payload []byte)) {
	for i, e := range s.entries {
		s.lookAhead(i)
		yield(s.records.record(e.ref))
	}
}

// lookAhead now and then loads the records after the ith: see Batch.
func (s *Sorter) lookAhead(i int) {
	if i%BatchSize == 0 {
		s.touchFrom(i)
	}
}

func (s *Sorter) touchFrom(i int) {
	var refs [BatchSize]ref
	entries := s.entries[i:min(len(s.entries), i+BatchSize)]
	for j, e := range entries {
		refs[j] = e.ref
	}
	s.touched += s.records.touch(refs[:len(entries)])
}

func (s *Sorter) merge() *merger {
	var runs []*run
	for i := len(s.levels) - 1; i >= 0; i-- {
		runs = append(runs, s.levels[i].runs...)
	}
	return mergeRuns(runs)
}

// Scan yields every record in order. It may be repeated, and nested. Nothing
// can be added afterwards, until Reset.
func (s *Sorter) Scan(yield func(key, payload []byte)) {
	if s.finish(); len(s.levels) == 0 {
		s.scanMemory(yield)
	} else {
		s.merge().scan(yield)
	}
}

// Payloads is like Scan, but can be stopped.
func (s *Sorter) Payloads(yield func(payload []byte) bool) {
	if s.finish(); len(s.levels) == 0 {
		s.yieldEntries(0, len(s.entries), yield)
		return
	}
	for m := s.merge(); len(m.heap) > 0 && yield(m.heap[0].payload); {
		m.restore(m.heap[0].next())
	}
}

func (s *Sorter) yieldEntries(lo, hi int, yield func(payload []byte) bool) {
	for i, e := range s.entries[lo:hi] {
		s.lookAhead(lo + i)
		if _, payload := s.records.record(e.ref); !yield(payload) {
			return
		}
	}
}

// Reset empties the sorter and removes its files.
func (s *Sorter) Reset() {
	for _, l := range s.levels {
		if l.file != nil {
			l.file.Close()
		}
	}
	s.records.reset()
	s.entries, s.levels, s.sorted = s.entries[:0], nil, false
}

// Groups steps through a Sorter one key at a time.
type Groups struct {
	Key []byte

	sorter  *Sorter
	lo, hi  int     // the group's entries, when all is in memory
	merger  *merger // otherwise
	stretch []stretch
}

// stretch is the part of a group that lies in one run.
type stretch struct {
	from  cursor
	count int
}

// Groups returns a position before the first key.
func (s *Sorter) Groups() *Groups {
	g := &Groups{sorter: s}
	if s.finish(); len(s.levels) > 0 {
		g.merger = s.merge()
	}
	return g
}

// Next moves to the next key, and reports whether there is one.
func (g *Groups) Next() bool {
	if g.merger != nil {
		return g.nextOnDisk()
	}
	s := g.sorter
	if g.lo = g.hi; g.lo == len(s.entries) {
		return false
	}
	first := s.entries[g.lo]
	g.Key, _ = s.records.record(first.ref)
	// Equal keys end the sort with equal prefixes.
	whole := s.radix.width >= 0 && s.radix.width <= 8
	for g.hi++; g.hi < len(s.entries) && s.entries[g.hi].prefix == first.prefix; g.hi++ {
		if whole {
			continue
		}
		s.lookAhead(g.hi)
		if key, _ := s.records.record(s.entries[g.hi].ref); !bytes.Equal(key, g.Key) {
			break
		}
	}
	return true
}

// nextOnDisk notes where the group lies in each run, so that a group of any
// size can be read again without a copy.
func (g *Groups) nextOnDisk() bool {
	m := g.merger
	if len(m.heap) == 0 {
		return false
	}
	g.Key, g.stretch = m.heap[0].key, g.stretch[:0]
	for len(m.heap) > 0 && bytes.Equal(m.heap[0].key, g.Key) {
		c := m.heap[0]
		s, more := stretch{from: *c}, true
		for ; more && bytes.Equal(c.key, g.Key); more = c.next() {
			s.count += 1 + c.skipRepeats()
		}
		g.stretch = append(g.stretch, s)
		m.restore(more)
	}
	return true
}

// Payloads yields the current key's payloads. It may be repeated, and nested.
func (g *Groups) Payloads(yield func(payload []byte) bool) {
	if g.merger == nil {
		g.sorter.yieldEntries(g.lo, g.hi, yield)
		return
	}
	for _, s := range g.stretch {
		for i := range s.count {
			if i > 0 {
				s.from.next()
			}
			if !yield(s.from.payload) {
				return
			}
		}
	}
}
