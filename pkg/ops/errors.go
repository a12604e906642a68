package ops

import (
	"errors"
	"fmt"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// ErrEmpty is the error of an action that needs a record and finds none.
var ErrEmpty = errors.New("the dataset is empty")

var (
	errReadTwice  = errors.New("a partition can be read only once: collect it into a slice, or use GroupByKey, whose groups can be read again")
	errStaleGroup = errors.New("a group was read after its function had returned: collect it into a slice to keep it")
)

// checkRecords rejects a node whose records cannot be encoded.
func checkRecords(at plan.Place, n *plan.Node, keyed bool) {
	switch {
	case keyed:
		at.Reject(codec.CheckKey(n.Key))
	case n.Key != nil:
		at.Reject(codec.Check(n.Key))
	}
	at.Reject(codec.Check(n.Value))
}

// checkRange rejects a number that the user gave if it is outside [least, most].
func checkRange[T int | float64](at plan.Place, what string, n, least, most T) {
	if within := least <= n && n <= most; !within { // as NaN is not
		at.Reject(fmt.Errorf("%s is %v, and must be from %v to %v", what, n, least, most))
	}
}

// CheckPartitions rejects a number of partitions that the user gave.
func CheckPartitions(at plan.Place, n int) {
	checkRange(at, "the number of partitions", n, 1, plan.MaxPartitions)
}
