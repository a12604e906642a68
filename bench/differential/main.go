// Command differential runs every operation of package mayfly and its
// counterpart in PySpark on the same inputs, and compares the answers. It fails
// on a difference that is not deliberate, and on a deliberate one that is gone.
//
//	go run ./bench/differential [-seed N] [-run REGEXP]
package main

import (
	"context"
	_ "embed"
	"encoding/json/v2"
	"flag"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/bench/peers"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

//go:embed spark.py
var sparkProgram string

// A question is one case on one input.
type question struct {
	Case, Input int
	Python      string
}

// An answer is the rendered elements of a result, or "error" and its cause.
type answer struct {
	Items []string
	Cause string
}

type argument struct {
	Case  int
	Input input
}

var (
	cases = slices.Concat(transformations, pairOperations, actions, samples, fileOperations)
	job   = mayfly.Define("case", func(p *mayfly.Plan, arg argument) result {
		return cases[arg.Case].build(datasetsOf(p, arg.Input))
	})
)

func main() {
	seed := flag.Uint64("seed", 1, "the seed of the random input")
	only := flag.String("run", "", "run only the cases whose names match")
	flag.Parse()
	mayfly.Main(func(ctx context.Context, app *mayfly.App, _ []string) error {
		pattern, err := regexp.Compile(*only)
		if err != nil {
			return err
		}
		folder, err := os.MkdirTemp("", "differential")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		inputs := makeInputs(*seed, folder)
		var questions []question
		for i, in := range inputs {
			if err := writeFiles(ctx, app, in); err != nil {
				return err
			}
			for j, c := range cases {
				if pattern.MatchString(c.name) {
					questions = append(questions, question{j, i, c.python})
				}
			}
		}
		answers, err := askSpark(ctx, folder, inputs, questions)
		if err != nil {
			return err
		}
		return compare(ctx, app, inputs, questions, answers)
	}, mayfly.Progress(nil))
}

func askSpark(ctx context.Context, folder string, inputs []input, questions []question) (answers []answer, err error) {
	request, err := json.Marshal(map[string]any{"Inputs": inputs, "Questions": questions})
	if err != nil {
		return nil, err
	}
	path := filepath.Join(folder, "request.json")
	if err := os.WriteFile(path, request, 0o600); err != nil {
		return nil, err
	}
	printed, err := peers.PySpark(ctx, sparkProgram, path)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(printed.Output), &answers)
	return answers, err
}

func compare(ctx context.Context, app *mayfly.App, inputs []input, questions []question, answers []answer) error {
	tally := map[string]int{}
	for i, q := range questions {
		c, in, theirs := cases[q.Case], inputs[q.Input], answers[i]
		ours := answer{Items: []string{"error"}}
		if value, err := run(ctx, app, argument{q.Case, in}); err != nil {
			ours.Cause = err.Error()
		} else {
			ours.Items = items(reflect.ValueOf(value))
		}
		if c.order == anyOrder {
			slices.Sort(ours.Items)
			slices.Sort(theirs.Items)
		}
		deliberate := slices.Contains(differences[c.name], in.Name)
		verdict := "equal"
		switch same := slices.Equal(ours.Items, theirs.Items); {
		case same == deliberate:
			verdict = "UNEXPECTED"
		case deliberate:
			verdict = "deliberate"
		case ours.Cause != "":
			verdict = "both refuse"
		}
		if tally[verdict]++; verdict != "equal" {
			fmt.Printf("%s: %s on %s\n\tMayfly %.200s %.200s\n\tSpark  %.200s %.200s\n", verdict, c.name, in.Name,
				strings.Join(ours.Items, " "), ours.Cause, strings.Join(theirs.Items, " "), theirs.Cause)
		}
	}
	fmt.Printf("%d comparisons: %d equal, %d that both refuse, %d deliberate differences\n", len(questions), tally["equal"], tally["both refuse"], tally["deliberate"])
	if n := tally["UNEXPECTED"]; n > 0 {
		return fmt.Errorf("%d unexpected answers", n)
	}
	return nil
}

// run reads kept records back, since that takes a job of its own.
func run(ctx context.Context, app *mayfly.App, arg argument) (any, error) {
	value, err := job.Run(ctx, app, arg)
	switch kept := value.(type) {
	case mayfly.Dataset[int64]:
		return collect(kept.All(ctx, app))
	case mayfly.PairDataset[string, int64]:
		return collect(kept.All(ctx, app))
	}
	return value, err
}

func collect[T any](records iter.Seq2[T, error]) (all []T, _ error) {
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		all = append(all, record)
	}
	return all, nil
}

// items renders the elements of a slice, a map or a struct, or else the value itself.
func items(v reflect.Value) (rendered []string) {
	switch v.Kind() {
	case reflect.Slice:
		for _, item := range v.Seq2() {
			rendered = append(rendered, render(item))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			rendered = append(rendered, "["+render(key)+" "+render(value)+"]")
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			rendered = append(rendered, render(field))
		}
	default:
		rendered = []string{render(v)}
	}
	return rendered
}

// render keeps nine digits of a float, since sums depend on their order.
func render(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Invalid:
		return "none"
	case reflect.Pointer, reflect.Interface:
		return render(v.Elem())
	case reflect.String:
		return `"` + v.String() + `"`
	case reflect.Float64:
		return strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%.9g", v.Float()), "+"))
	case reflect.Slice, reflect.Map, reflect.Struct:
		return "[" + strings.Join(items(v), " ") + "]"
	default:
		return fmt.Sprint(v)
	}
}
