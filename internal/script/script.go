// Package script tests a state machine against readable scripts. A line that
// starts with "> " is an event, and the indented lines after it are the
// decisions that it must lead to. A line that starts with "# " begins a
// scenario, on a new machine. All other lines are comments.
package script

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the decisions in scripts, to be reviewed line by line")

// Event is one line of a script: a verb, words, and options such as cores=2.
type Event struct {
	Verb    string
	Words   []string
	Options map[string]string
	t       *testing.T
}

// Int returns an option's value, or otherwise the fallback.
func (e Event) Int(option string, fallback int) int {
	if text, set := e.Options[option]; set {
		return e.Numbers(text)[0]
	}
	return fallback
}

// Has reports whether the event has this word.
func (e Event) Has(word string) bool { return slices.Contains(e.Words, word) }

// Numbers parses a list such as 0,2,5.
func (e Event) Numbers(list string) (numbers []int) {
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		n, err := strconv.Atoi(text)
		if err != nil {
			e.t.Fatal(err)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// Machine takes an event and returns its decisions.
type Machine func(Event) []string

// Run plays every script in testdata.
func Run(t *testing.T, newMachine func(t *testing.T) Machine) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		scenarios := strings.Split("\n"+string(text), "\n# ")
		for i, scenario := range scenarios[1:] {
			title, _, _ := strings.Cut(scenario, "\n")
			t.Run(title, func(t *testing.T) { scenarios[i+1] = play(t, newMachine(t), scenario) })
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(scenarios, "\n# ")[1:]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// play returns the scenario with the decisions that the machine made.
func play(t *testing.T, machine Machine, scenario string) string {
	const indent = "    "
	var lines []string
	for line := range strings.SplitSeq(scenario, "\n") {
		if !strings.HasPrefix(line, indent) {
			lines = append(lines, line)
		}
		if text, isEvent := strings.CutPrefix(line, "> "); isEvent {
			for _, decision := range machine(parse(t, text)) {
				lines = append(lines, indent+decision)
			}
		}
	}
	got := strings.Join(lines, "\n")
	if got != scenario && !*update {
		t.Errorf("the script says:\n%s\nbut what happens is:\n%s", scenario, got)
	}
	return got
}

func parse(t *testing.T, text string) Event {
	fields := strings.Fields(text)
	e := Event{Verb: fields[0], Options: map[string]string{}, t: t}
	for _, field := range fields[1:] {
		if option, value, ok := strings.Cut(field, "="); ok {
			e.Options[option] = value
		} else {
			e.Words = append(e.Words, field)
		}
	}
	return e
}
