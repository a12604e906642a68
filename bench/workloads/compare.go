package main

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/pkg/store"
)

// answer is what two outputs must have in common.
type answer struct {
	lines   int
	bag     uint64               // of the lines, in any order
	order   uint64               // of the sort keys, in theirs
	numbers map[string][]float64 // by first field, for a workload of floats
}

func readAnswer(ctx context.Context, w workload, s store.Store, folder string) (answer, error) {
	a := answer{numbers: map[string][]float64{}}
	for object, err := range s.List(ctx, folder+"/") {
		if err == nil && strings.HasPrefix(path.Base(object.Key), "part-") {
			err = a.addFile(ctx, w, s, object.Key)
		}
		if err != nil {
			return a, err
		}
	}
	if a.lines == 0 {
		return a, fmt.Errorf("%s has no output", folder)
	}
	return a, nil
}

func (a *answer) addFile(ctx context.Context, w workload, s store.Store, key string) error {
	body, err := s.Get(ctx, key, store.Range{})
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		if a.lines++; w.sorted {
			a.order = xxh3.HashSeed(lines.Bytes()[:10], a.order)
		}
		if !w.floats {
			a.bag += xxh3.Hash(lines.Bytes())
			continue
		}
		fields := strings.Split(lines.Text(), "\t")
		for _, field := range fields[1:] {
			x, err := strconv.ParseFloat(field, 64)
			if err != nil {
				return err
			}
			a.numbers[fields[0]] = append(a.numbers[fields[0]], x)
		}
	}
	return lines.Err()
}

// equal allows floats a relative error of 1e-9, since sums differ in order.
func (a answer) equal(b answer) bool {
	for key, numbers := range a.numbers {
		if !slices.EqualFunc(numbers, b.numbers[key], func(x, y float64) bool { return math.Abs(x-y) <= 1e-9*math.Abs(y) }) {
			return false
		}
	}
	return a.lines == b.lines && a.bag == b.bag && a.order == b.order
}
