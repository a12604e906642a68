package tasks

import (
	"testing"

	"github.com/mayfly/mayfly/pkg/wire"
)

func TestFailuresThatDoNotCountAreStillCapped(t *testing.T) {
	for _, kind := range []string{"fetch", "blob", "returned"} {
		s, err := New(Config{})
		if err != nil {
			t.Fatal(err)
		}
		s.ExecutorAdded("e", 1, 0)
		s.Open(Set{Stage: 1, Cores: 1, MaxFailures: 1})
		s.Add(1, 0, "")
		launches, aborted := 0, false
		for range 1000 {
			s.Offer()
			for _, action := range s.Drain() {
				switch a := action.(type) {
				case Launch:
					launches++
					s.Ended("e", wire.Ending{Task: a.Tasks[0].ID, Failure: failure(kind)})
				case Blocked:
					s.Add(1, 0, "")
				case Aborted:
					aborted = true
				}
			}
		}
		if !aborted || launches != 101 {
			t.Errorf("%s: %d launches, and aborted is %v; want the first and 100 retries", kind, launches, aborted)
		}
	}
}
