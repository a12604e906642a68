package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

const dictionary = "/usr/share/dictd/gcide.dict.dz"

// generate writes an input unless the folder has it.
func generate(dir, name string, scale float64, seed uint64) (path string, err error) {
	path = filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	file, err := os.Create(path + ".partial")
	if err != nil {
		return "", err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	g := generator{rand.New(rand.NewPCG(seed, uint64(len(name)))), w, scale}
	switch name {
	case "text.txt":
		err = g.text()
	case "records.txt":
		g.records()
	case "visits.csv":
		g.visits()
	case "rankings.csv":
		for page := range g.millions(1) {
			fmt.Fprintf(w, "%s,%d\n", pageURL(page), 1+g.IntN(10_000))
		}
	case "edges.txt":
		for range g.millions(10) {
			fmt.Fprintln(w, g.IntN(g.millions(1)), g.popular(g.millions(1)))
		}
	case "points.txt":
		g.points()
	}
	if err := errors.Join(err, w.Flush(), file.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(file.Name(), path)
}

type generator struct {
	*rand.Rand
	w     io.Writer // keeps its first error
	scale float64
}

func (g generator) millions(n float64) int { return max(1, int(n*1e6*g.scale)) }

// popular picks below n, with half of the picks in the lowest eighth.
func (g generator) popular(n int) int {
	u := g.Float64()
	return int(u * u * u * float64(n))
}

func pageURL(page int) string {
	return fmt.Sprintf("https://h%d.example/p/%016x", page%5003, uint64(page)*0xD6E8FEB86659FD93)
}

// text is copies of the GNU Collaborative International Dictionary of English,
// less the bytes that are not UTF-8, which Spark would alter.
func (g generator) text() error {
	file, err := os.Open(dictionary)
	if err != nil {
		return fmt.Errorf("%w: install Debian's dict-gcide", err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(unzipped)
	text = bytes.ToValidUTF8(text, nil)
	for range int(math.Ceil(25 * g.scale)) {
		fmt.Fprintf(g.w, "%s\n", text)
	}
	return err
}

// records are lines of 100 bytes that start with a random key of ten.
func (g generator) records() {
	key := make([]byte, 10)
	for i := range g.millions(10) {
		for j := range key {
			key[j] = byte('!' + g.IntN('~'-'!'+1))
		}
		fmt.Fprintf(g.w, "%s  %032X  %016X%016X%016X%05X\n", key, i, g.Uint64(), g.Uint64(), g.Uint64(), g.IntN(1<<20))
	}
}

// visits come from two million networks.
func (g generator) visits() {
	agents := []string{"Wget/1.21.3", "Mozilla/5.0 (iPhone; iOS)", "Mozilla/5.0 (Android 14; Mobile)", "Mozilla/5.0 (Windows NT 10.0; x64)"}
	for range g.millions(10) {
		address := g.Uint32()
		fmt.Fprintf(g.w, "%d.%d.%d.%d,%s,%d-%02d-%02d,%d,%s\n", 1+address>>27, byte(address>>16), byte(address>>8), byte(address),
			pageURL(g.popular(g.millions(1))), 2015+g.IntN(10), 1+g.IntN(12), 1+g.IntN(28), g.IntN(100_000), agents[g.IntN(len(agents))])
	}
}

// points have 16 coordinates, and lie around 32 centres.
func (g generator) points() {
	const width, clusters = 16, 32
	centres := make([]float64, width*clusters)
	for i := range centres {
		centres[i] = 100 * g.Float64()
	}
	var line []byte
	for range g.millions(3) {
		line = line[:0]
		for _, x := range centres[width*g.IntN(clusters):][:width] {
			line = append(strconv.AppendFloat(line, x+10*g.NormFloat64(), 'f', 3, 64), ' ')
		}
		fmt.Fprintf(g.w, "%s\n", line[:len(line)-1])
	}
}
