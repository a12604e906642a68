// Package limits keeps a setting out of main's sight.
package limits

import "encoding/json"

var limits = struct{ Max int64 }{10}

func Load(text string) error { return json.Unmarshal([]byte(text), &limits) }

func Allows(n int64) bool { return n < limits.Max }
