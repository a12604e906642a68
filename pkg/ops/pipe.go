package ops

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/shuffle"
)

const (
	pipeBatch  = 64 << 10 // bytes
	stderrTail = 2 << 10
)

// Pipe adds a node that runs a program for each partition of strings. It writes
// them as lines to the program, and gives the lines that it prints.
func Pipe(at plan.Place, parent *plan.Node, command []string) *plan.Node {
	n := Whole(at, typesOf(parent), func(p *Partition) error {
		if err := pipe(p, command); err != nil {
			return fmt.Errorf("%s: %w", command[0], err)
		}
		return nil
	}, parent)
	n.Params, n.Impure, n.Effects = fmt.Sprintf("%q", command), true, true
	return n
}

// pipe keeps both streams on the task's goroutine, and moves bytes on two others.
func pipe(p *Partition, command []string) error {
	ctx, cancel := context.WithCancel(p.Task.Context)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...) //nolint:gosec // the user's own command, with no shell
	var stderr tail
	cmd.Stderr, cmd.WaitDelay = io.MultiWriter(os.Stderr, &stderr), time.Second
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// A child of the program may hold its output open after it is killed.
	defer context.AfterFunc(ctx, func() { _ = stdout.Close() })()

	input, output := make(chan []byte), make(chan []string)
	endInput, wait := sync.OnceFunc(func() { close(input) }), sync.OnceValue(cmd.Wait)
	var moving sync.WaitGroup
	var readErr error
	defer func() {
		cancel()
		endInput()
		_ = wait() // reported below, unless the task is unwinding
		moving.Wait()
	}()
	moving.Go(func() {
		defer stdin.Close()
		for batch := range input {
			_, _ = stdin.Write(batch) // a program may stop reading, as head does
		}
	})
	moving.Go(func() {
		defer close(output)
		if readErr = readLines(ctx, stdout, output); readErr != nil {
			cancel()
		}
	})

	emit := func(lines []string) {
		for _, line := range lines {
			*p.Out.Value.(*string) = line
			p.Next()
		}
	}
	send := func(batch []byte) {
		for from := output; ; {
			select {
			case input <- batch:
				return
			case lines, open := <-from:
				if emit(lines); !open {
					from = nil
				}
			}
		}
	}
	var batch []byte
	line := p.In[0].Value.(*string)
	p.In[0].Run(func() {
		if strings.Contains(*line, "\n") {
			p.Task.Must(p.Node, plan.Fatal(fmt.Errorf("the record %.40q has a line break, so the program would take it for two", *line)))
		}
		if batch = append(append(batch, *line...), '\n'); len(batch) >= pipeBatch {
			send(batch)
			batch = nil
		}
	})
	send(batch)
	endInput()
	for lines := range output {
		emit(lines)
	}
	if readErr != nil {
		return readErr
	}
	if err := wait(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(stderr)))
	}
	return nil
}

func readLines(ctx context.Context, r io.Reader, output chan<- []string) error {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, pipeBatch), shuffle.MaxRecord)
	for more := true; more; {
		var lines []string
		for size := 0; size < pipeBatch; size += 16 + len(scanner.Bytes()) {
			if more = scanner.Scan(); !more {
				break
			}
			lines = append(lines, scanner.Text())
		}
		select {
		case output <- lines:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return scanner.Err()
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-stderrTail):]
	return len(p), nil
}
