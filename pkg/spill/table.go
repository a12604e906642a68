package spill

// Table maps each key to its payloads, in the order added. It is the built side
// of a hash join. The zero Table is empty. Once filled, it may be read by many
// goroutines.
type Table struct {
	Index
	payloads arena
	firsts   []row // by key number: most keys have no other row
	others   []row
	batch    Batch
	waiting  [BatchSize]ref
}

type row struct {
	ref
	next int32 // in others, plus one; zero ends the list
	last int32 // likewise; kept in a first row only
}

const rowBytes = 16

// Add copies a record into the table. Flush must follow the last.
func (t *Table) Add(key, payload []byte) {
	waiting := t.batch.Add(key)
	if t.waiting[waiting-1] = t.payloads.add(nil, payload); waiting == BatchSize {
		t.Flush()
	}
}

// Flush makes the records added so far visible.
func (t *Table) Flush() {
	for i, number := range t.InsertAll(&t.batch) {
		t.link(number, row{ref: t.waiting[i]})
	}
}

func (t *Table) link(number int32, r row) {
	if int(number) == len(t.firsts) {
		t.firsts = append(doubled(t.firsts), r)
		return
	}
	t.others = append(doubled(t.others), r)
	first, added := &t.firsts[number], int32(len(t.others))
	if first.last == 0 {
		first.next = added
	} else {
		t.others[first.last-1].next = added
	}
	first.last = added
}

// Payloads yields the payloads of the key with that number.
func (t *Table) Payloads(number int32, yield func(payload []byte)) {
	for r := t.firsts[number]; ; r = t.others[r.next-1] {
		_, payload := t.payloads.record(r.ref)
		yield(payload)
		if r.next == 0 {
			return
		}
	}
}

// Bytes is the memory held.
func (t *Table) Bytes() int64 {
	return t.Index.Bytes() + t.payloads.bytes + int64(cap(t.firsts)+cap(t.others))*rowBytes
}
