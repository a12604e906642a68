package spill

import "encoding/binary"

// AppendRecord appends a key and its payload to dst. Shuffle frames and spill
// files both hold records in this form, so a sorter can adopt a frame whole.
func AppendRecord(dst, key, payload []byte) []byte {
	if len(key)|len(payload) < 0x80 {
		dst = append(dst, byte(len(key)), byte(len(payload)))
	} else {
		dst = binary.AppendUvarint(dst, uint64(len(key)))
		dst = binary.AppendUvarint(dst, uint64(len(payload)))
	}
	return append(append(dst, key...), payload...)
}

// RecordSize is at least what AppendRecord appends.
func RecordSize(key, payload []byte) int {
	return len(key) + len(payload) + 2*binary.MaxVarintLen32
}

// NextRecord splits the first record off records, which must be well formed.
func NextRecord(records []byte) (key, payload, rest []byte) {
	start, keyLen, payloadLen := 2, int(records[0]), int(records[1])
	if keyLen|payloadLen >= 0x80 {
		k, n := binary.Uvarint(records)
		p, m := binary.Uvarint(records[n:])
		start, keyLen, payloadLen = n+m, int(k), int(p)
	}
	mid := start + keyLen
	end := mid + payloadLen
	return records[start:mid], records[mid:end], records[end:]
}

// Prefix is the first eight bytes of key, padded with zeros, as a number that
// orders as they do.
func Prefix(key []byte) uint64 {
	// Loads that overlap spare a loop, whose length would be mispredicted.
	switch n := uint(len(key)); {
	case n >= 8:
		return binary.BigEndian.Uint64(key)
	case n >= 4:
		return uint64(binary.BigEndian.Uint32(key))<<32 | uint64(binary.BigEndian.Uint32(key[n-4:]))<<(64-8*n)
	case n > 0:
		return uint64(key[0])<<56 | uint64(key[n/2])<<(56-n/2*8) | uint64(key[n-1])<<(64-8*n)
	}
	return 0
}

// ref locates a record in an arena.
type ref struct{ chunk, offset uint32 }

// arena holds records in chunks that are never reused, so strings decoded from
// them stay valid.
type arena struct {
	chunks [][]byte
	bytes  int64
	open   bool // the last chunk is the arena's own, and may be appended to
}

const (
	firstChunk = 1 << 10
	fullChunk  = 64 << 10
)

func (a *arena) add(key, payload []byte) ref {
	size, last := RecordSize(key, payload), len(a.chunks)-1
	if !a.open || cap(a.chunks[last])-len(a.chunks[last]) < size {
		chunk := make([]byte, 0, max(size, min(fullChunk, firstChunk+int(a.bytes))))
		a.chunks, a.open = append(a.chunks, chunk), true
		a.bytes += int64(cap(chunk))
		last++
	}
	r := ref{uint32(last), uint32(len(a.chunks[last]))}
	a.chunks[last] = AppendRecord(a.chunks[last], key, payload)
	return r
}

func (a *arena) adopt(records []byte) (chunk uint32) {
	a.chunks, a.open = append(a.chunks, records), false
	a.bytes += int64(len(records))
	return uint32(len(a.chunks) - 1)
}

func (a *arena) record(r ref) (key, payload []byte) {
	key, payload, _ = NextRecord(a.chunks[r.chunk][r.offset:])
	return key, payload
}

// reset forgets every record, but keeps the unused end of the last chunk.
func (a *arena) reset() {
	var tail []byte
	if a.open {
		last := a.chunks[len(a.chunks)-1]
		tail = last[len(last):]
	}
	clear(a.chunks)
	a.chunks, a.bytes = a.chunks[:0], 0
	if a.open {
		a.chunks = append(a.chunks, tail)
	}
}

// doubled returns s with room for one more. A large slice that append grows, by a
// quarter at a time, is copied four times as much.
func doubled[T any](s []T) []T {
	if len(s) < cap(s) {
		return s
	}
	return append(make([]T, 0, 2*len(s)+16), s...)
}
