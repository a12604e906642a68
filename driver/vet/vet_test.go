package vet

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const testdata = "github.com/mayfly/mayfly/driver/vet/testdata/"

func TestUnsoundProgram(t *testing.T) {
	t.Parallel()
	report, err := Check(t.Context(), "", nil, map[string]Role{testdata + "unsound": Own, testdata + "shared": Shared, testdata + "settings": Library})
	if err != nil {
		t.Fatal(err)
	}
	wanted := map[string]string{}
	for _, file := range []string{"testdata/unsound/main.go", "testdata/shared/shared.go"} {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(source), "\n") {
			if m := want.FindStringSubmatch(line); m != nil {
				wanted[fmt.Sprintf("%s:%d", filepath.Base(file), i+1)] = m[1]
			}
		}
	}
	for _, f := range report.Findings {
		at := fmt.Sprintf("%s:%d", filepath.Base(f.Position.Filename), f.Position.Line)
		if text, ok := wanted[at]; !ok || !strings.Contains(f.Message, text) {
			t.Errorf("%s: got %q, want %q", at, f.Message, text)
		}
		delete(wanted, at)
	}
	for at, text := range wanted {
		t.Errorf("%s: no finding, want %q", at, text)
	}
}

var want = regexp.MustCompile(`// want "(.*)"`)

func TestSoundProgram(t *testing.T) {
	t.Parallel()
	report, err := Check(t.Context(), "", nil, map[string]Role{testdata + "sound": Own, testdata + "settings": Library})
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range report.Findings {
		t.Errorf("%v: %s", f.Position, f.Message)
	}
	var watched []string
	for _, w := range report.Watches {
		watched = append(watched, w.Name)
	}
	// The caches that job code fills are left out, as they may differ.
	want := []string{"Separator", "after", "defaults", "errEmpty", "lazyOnce", "loaded", "squares", "stop", "word"}
	if !slices.Equal(watched, want) {
		t.Errorf("watched %v, want %v", watched, want)
	}
}
