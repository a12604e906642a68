// Package redact keeps secret values out of text that leaves a process.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// minPart is the shortest part of a secret that is hidden on its own. Shorter
// ones, such as a brace or a port, would mangle unrelated text.
const minPart = 6

// Process holds the secrets that this process has read. Task logs, failure
// messages and events all pass through it. Add a secret before handing it to
// the user's code.
var Process Set

// Set is a set of secrets. The zero Set is empty, and is safe for concurrent use.
type Set struct {
	mu    sync.RWMutex
	texts []string
	watch func(text string)
}

// Add hides a secret from now on: as it is, quoted, URL-escaped and in base64.
// Each of its lines is hidden too, and so is each string of a JSON object,
// which is how Secrets Manager holds a password.
func (s *Set) Add(secret string) {
	parts := strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' })
	var object map[string]any
	if json.Unmarshal([]byte(secret), &object) == nil {
		for _, value := range object {
			if text, ok := value.(string); ok && len(text) >= minPart {
				s.Add(text)
			}
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(strings.TrimSpace(part)) < minPart })
	for _, part := range append(parts, secret) {
		part = strings.TrimSpace(part)
		goQuoted := strconv.Quote(part)
		jsonQuoted, _ := json.Marshal(part) // a string always encodes
		s.AddExact(part)
		s.AddExact(goQuoted[1 : len(goQuoted)-1])
		s.AddExact(string(jsonQuoted[1 : len(jsonQuoted)-1]))
		s.AddExact(url.QueryEscape(part))
		s.AddExact(url.User(part).String())
		s.AddExact(base64.RawStdEncoding.EncodeToString([]byte(part)))
	}
}

// AddExact hides one text, and no other form of it.
func (s *Set) AddExact(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text == "" || slices.Contains(s.texts, text) {
		return
	}
	s.texts = append(s.texts, text)
	if s.watch != nil {
		s.watch(text)
	}
}

// Watch calls f with every text that is hidden, now and later, so that another
// process can hide it too. It replaces any earlier f, which must not use s.
func (s *Set) Watch(f func(text string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watch = f
	for _, text := range s.texts {
		f(text)
	}
}

// String returns text with a Mask for each run of bytes that belong to secrets.
// Replacing one secret after another would expose the rest of one that overlaps.
func (s *Set) String(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var hidden []bool
	for _, secret := range s.texts {
		for from, marked := 0, 0; ; from++ {
			i := strings.Index(text[from:], secret)
			if i < 0 {
				break
			}
			if hidden == nil {
				hidden = make([]bool, len(text))
			}
			from += i
			for marked = max(marked, from); marked < from+len(secret); marked++ {
				hidden[marked] = true
			}
		}
	}
	if hidden == nil {
		return text
	}
	var b strings.Builder
	for i, hide := range hidden {
		if !hide {
			b.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			b.WriteString(Mask)
		}
	}
	return b.String()
}
