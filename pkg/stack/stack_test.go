package stack

import (
	"encoding/json/v2"
	"reflect"
	"testing"
)

// FuzzParse checks that whatever is accepted can be scheduled on, and survives
// being written again.
func FuzzParse(f *testing.F) {
	const head = `{"version":1,"bucket":"b","table":"t","queuePrefix":"q","platform":"linux/arm64",`
	for _, seed := range []string{
		head + `"cores":4,"functions":[{"name":"f","cores":1,"memoryMB":1769}]}`,
		head + `"cores":4,"functions":[{"name":"f","cores":0,"memoryMB":1769}]}`,
		head + `"cores":-1,"functions":[{"name":"f","cores":1,"memoryMB":1769}]}`,
		head + `"cores":4,"functions":[]}`,
		`{"version":2}`, `null`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		d, err := Parse(output)
		if err != nil {
			return
		}
		if d.Version != Version || d.Cores < 0 || d.Functions[0].Cores < 1 {
			t.Fatalf("accepted %+v", d)
		}
		data, _ := json.Marshal(d)
		if again, err := Parse(string(data)); err != nil || !reflect.DeepEqual(d, again) {
			t.Fatalf("%+v became %+v, %v", d, again, err)
		}
	})
}
