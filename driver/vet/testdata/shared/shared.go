// Package shared stands for job code in a module that the program depends on.
package shared

var limit = struct{ n int }{1}

func Over(n int) bool { return n > limit.n } // want "reads limit, which the program may change"

func Load(decode func(any) error) { fill(&limit, decode) }

func fill(v any, decode func(any) error) { _ = decode(v) }
