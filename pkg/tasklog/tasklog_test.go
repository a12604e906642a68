package tasklog

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/wire"
)

// captured passes a stream through a Capture in pieces of a size.
func captured(stream []byte, size int) (lines []string) {
	c := NewCapture(func(text string, tasks ...history.Task) { lines = append(lines, fmt.Sprint(tasks, " ", text)) })
	for piece := range slices.Chunk(stream, size) {
		_, _ = c.Write(piece)
	}
	c.Flush()
	return lines
}

func session(w io.Writer) {
	var secrets redact.Set
	secrets.Add("early-secret")
	pipe := NewPipe(w, &secrets)
	fmt.Fprintln(w, "starting with early-secret")
	logA, endA := pipe.Begin(&wire.Task{Stage: 1, Partition: 2})
	fmt.Fprint(w, "half a ")
	logA().Info("two\nlines", "n", 1)
	fmt.Fprint(w, "line\r\n")
	_, endB := pipe.Begin(&wire.Task{Stage: 1, Partition: 3, Attempt: 1})
	secrets.Add("late secret\nof two lines")
	fmt.Fprint(w, "late sec")
	endA()
	fmt.Fprint(w, "ret\nof two lines\nno newline")
	endB()
	fmt.Fprint(w, "last words")
}

func TestLinesKeepTheirTasksAndLoseTheirSecrets(t *testing.T) {
	var stream bytes.Buffer
	session(&stream)
	want := []string{
		"[] starting with [redacted]",
		`[stage 1 task 2.0] level=INFO msg="two\nlines" n=1`,
		"[stage 1 task 2.0] half a line",
		"[stage 1 task 3.1] [redacted]",
		"[stage 1 task 3.1] [redacted]",
		"[stage 1 task 3.1] no newline",
		"[] last words",
	}
	for size := 1; size <= stream.Len(); size++ {
		if got := captured(stream.Bytes(), size); !slices.Equal(got, want) {
			t.Fatalf("in pieces of %d:\n%s", size, strings.Join(got, "\n"))
		}
	}
}

func TestPrintsOfConcurrentTasksNameThemAll(t *testing.T) {
	var stream bytes.Buffer
	pipe := NewPipe(&stream, new(redact.Set))
	pipe.Begin(&wire.Task{Partition: 1})
	pipe.Begin(&wire.Task{Partition: 2})
	stream.WriteString("who?\n")
	if got := captured(stream.Bytes(), 100); !slices.Equal(got, []string{"[stage 0 task 1.0 stage 0 task 2.0] who?"}) {
		t.Error(got)
	}
}

type atomicWrites struct {
	bytes.Buffer
	longest int
}

func (w *atomicWrites) Write(p []byte) (int, error) {
	w.longest = max(w.longest, len(p))
	return w.Buffer.Write(p)
}

func TestLongTexts(t *testing.T) {
	var long strings.Builder
	for i := 0; long.Len() <= 2*history.MaxLine; i++ {
		fmt.Fprintf(&long, "%d,", i)
	}
	var stream atomicWrites
	var secrets redact.Set
	pipe := NewPipe(&stream, &secrets)
	secrets.Add(long.String())
	stream.WriteString("<" + long.String() + ">\n" + strings.Repeat("x", 10*maxHeld))
	log, _ := pipe.Begin(&wire.Task{Stage: 1 << 40, Partition: 1 << 40})
	log().Info(strings.Repeat("y", 3*history.MaxLine))
	if stream.longest > 4096 {
		t.Errorf("a frame of %d bytes could be split in a pipe", stream.longest)
	}
	lines := captured(stream.Bytes(), 1000)
	if lines[0] != "[] <[redacted]>" {
		t.Errorf("a long secret became %.100q", lines[0])
	}
	if n := strings.Count(strings.Join(lines, ""), "y"); n != 3*history.MaxLine {
		t.Errorf("%d bytes of the long record arrived", n)
	}
	if n := len(lines[len(lines)-1]); n > 2*maxHeld {
		t.Errorf("an endless line was held to %d bytes", n)
	}
}

func TestLoggersHideTheProcessSecrets(t *testing.T) {
	redact.Process.Add(`"logged" secret`)
	var got string
	Logger(func(text string) { got = text }).Warn("no", "key", `"logged" secret`)
	if want := `level=WARN msg=no key="[redacted]"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzCapture(f *testing.F) {
	var stream bytes.Buffer
	session(&stream)
	f.Add(stream.Bytes(), uint8(7))
	f.Add([]byte(marker+"E 1 2\n"+marker+"\n"+marker+"S 0 0 0 cut"), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		stream = stream[:min(len(stream), maxHeld)]
		if whole, pieces := captured(stream, maxHeld), captured(stream, int(size)+1); !slices.Equal(whole, pieces) {
			t.Errorf("whole %q, in pieces %q", whole, pieces)
		}
	})
}
