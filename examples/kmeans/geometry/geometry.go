// Package geometry is the arithmetic of k-means, with nothing of Mayfly in it.
package geometry

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Point is a list of coordinates.
type Point []float64

// Parse reads coordinates with spaces between them, and panics on anything else.
func Parse(line string) Point {
	p := make(Point, 0, strings.Count(line, " ")+1)
	for field := range strings.FieldsSeq(line) {
		x, err := strconv.ParseFloat(field, 64)
		if err != nil {
			panic(fmt.Sprintf("%q in the line %q is not a number", field, line))
		}
		p = append(p, x)
	}
	return p
}

// String has tabs between the coordinates.
func (p Point) String() string {
	fields := make([]string, len(p))
	for i, x := range p {
		fields[i] = strconv.FormatFloat(x, 'g', -1, 64)
	}
	return strings.Join(fields, "\t")
}

// Nearest returns the position of the centre that is closest to p.
func Nearest(centres []Point, p Point) int {
	best, least := 0, math.Inf(1)
	for i, centre := range centres {
		centre, distance := centre[:len(p)], 0.0
		for d, x := range p {
			distance += (x - centre[d]) * (x - centre[d])
		}
		if distance < least {
			best, least = i, distance
		}
	}
	return best
}

// Sum is a running total of points.
type Sum struct {
	Total Point
	Count int
}

// Add changes s's Total in place.
func (s Sum) Add(p Point) Sum { return s.Merge(Sum{p, 1}) }

// Merge changes s's Total in place.
func (s Sum) Merge(other Sum) Sum {
	if s.Total == nil {
		s.Total = make(Point, len(other.Total))
	}
	for d, x := range other.Total {
		s.Total[d] += x
	}
	s.Count += other.Count
	return s
}

// Mean is the average of the points.
func (s Sum) Mean() Point {
	mean := make(Point, len(s.Total))
	for d, x := range s.Total {
		mean[d] = x / float64(s.Count)
	}
	return mean
}
