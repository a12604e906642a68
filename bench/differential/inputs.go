package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strconv"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

// An input has two tables, by column: Ints, Words and Reals; Others and OtherWords.
type input struct {
	Name, Folder      string
	Partitions        int
	Ints, Others      []int64
	Words, OtherWords []string
	Reals             []string // JSON has no NaN
}

func makeInputs(seed uint64, folder string) []input {
	r, seeded := rand.New(rand.NewPCG(seed, 0)), input{Name: "seeded", Partitions: 3}
	for range 2000 {
		seeded.Ints = append(seeded.Ints, r.Int64N(1000)-500)
		seeded.Words = append(seeded.Words, fmt.Sprint("k", int(r.ExpFloat64()*20)))
		seeded.Reals = append(seeded.Reals, fmt.Sprint(r.NormFloat64()*100+30))
	}
	for range 60 {
		seeded.Others = append(seeded.Others, r.Int64N(1000)-200)
		seeded.OtherWords = append(seeded.OtherWords, fmt.Sprint("k", r.IntN(150)))
	}
	inputs := []input{
		seeded,
		{Name: "empty", Partitions: 2, Others: []int64{1}, OtherWords: []string{"k"}},
		{Name: "single", Partitions: 3, Ints: []int64{7}, Words: []string{"k"}, Reals: []string{"2.5"}},
		{
			Name: "edges", Partitions: 2,
			Ints:   []int64{math.MaxInt64, 0, -1, math.MinInt64, 0, 1 << 53, 7, math.MaxInt64, 7},
			Words:  []string{"", "a\x00", "a", "\U0001F600", "\uFF5E", "", " \u00e9 ", `e\,"q"`, "a"},
			Reals:  []string{"0", "-0", "NaN", "1e308", "+Inf", "-Inf", "5e-324", "NaN", "10"},
			Others: []int64{0, 0, math.MinInt64, 3}, OtherWords: []string{"", "", "a", "A"},
		},
	}
	for i := range inputs {
		inputs[i].Folder = filepath.Join(folder, inputs[i].Name)
	}
	return inputs
}

type row struct {
	ID   int64
	Text string
	Real float64
}

// datasets have the names that spark.py gives to its own.
type datasets struct {
	input
	p      *mayfly.Plan
	a, b   mayfly.RDD[int64]
	s      mayfly.RDD[string]
	x      mayfly.RDD[float64]
	kv, kw mayfly.Pairs[string, int64]
	table  mayfly.RDD[row]
}

func datasetsOf(p *mayfly.Plan, in input) *datasets {
	d := &datasets{input: in, p: p}
	d.a, d.b, d.s = p.Parallelize(in.Ints, in.Partitions), p.Parallelize(in.Others, in.Partitions), p.Parallelize(in.Words, in.Partitions)
	d.table = p.Range(0, int64(len(in.Ints)), in.Partitions).Map(func(i int64) row {
		number, _ := strconv.ParseFloat(in.Reals[i], 64)
		return row{in.Ints[i], in.Words[i], number}
	})
	d.x = d.table.Map(func(r row) float64 { return r.Real })
	d.kv = d.table.MapToPair(func(r row) (string, int64) { return r.Text, r.ID })
	d.kw = p.Range(0, int64(len(in.Others)), in.Partitions).MapToPair(func(i int64) (string, int64) { return in.OtherWords[i], in.Others[i] })
	return d
}
