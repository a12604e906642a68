package codec

import (
	"math/rand/v2"
	"testing"
	"time"
)

type visit struct {
	URL     string
	User    int64
	Revenue float64
	Bounced bool
}

func BenchmarkRecord(b *testing.B) {
	ints := make([]int64, 100_000)
	for i := range ints {
		ints[i] = rand.Int64N(2_000_000)
	}
	for name, ptr := range map[string]any{
		"int":    new(int64(12345)),
		"string": new("a few words"),
		"struct": &visit{"https://example.com/a", 123456, 1.5, true},
		"vector": new(make([]float64, 10)),
		"ints":   &ints,
		"time":   new(time.Unix(1_700_000_000, 0).UTC()),
		"map":    &map[string]int{"a": 1, "b": 2, "c": 3},
	} {
		s := must(Bind(ptr))
		encoded, buf := s.Append(nil), s.Append(nil)
		b.Run(name+"/append", func(b *testing.B) {
			for b.Loop() {
				buf = s.Append(buf[:0])
			}
		})
		b.Run(name+"/decode", func(b *testing.B) {
			for b.Loop() {
				must(s.Decode(encoded))
			}
		})
	}
}

func BenchmarkKey(b *testing.B) {
	for name, ptr := range map[string]any{
		"int": new(12345), "int32": new(int32(12345)), "string": new("word"), "struct": &visit{"https://example.com/a", 123456, 1.5, true},
	} {
		k := must(BindKey(ptr))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				k.Bytes()
			}
		})
	}
}

func BenchmarkBind(b *testing.B) {
	v := new(visit)
	for b.Loop() {
		must(Bind(v))
	}
}
