package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const globCharacters = `*?[{\`

// pattern selects files under a folder. Names are relative to that folder.
type pattern struct {
	folder string // absolute, with a final slash
	glob   string // empty selects the whole folder
}

func parseGlob(path string) (pattern, error) {
	// The folder is split off first, because the working directory's name is no glob.
	cut := strings.LastIndexByte(path[:strings.IndexAny(path, globCharacters)], '/') + 1
	folder, glob := path[:cut], strings.TrimSuffix(path[cut:], "/")
	if !doublestar.ValidatePattern(glob) {
		return pattern{}, fmt.Errorf("%s does not exist, and is not a valid glob", path)
	}
	if folder == "" {
		folder = "."
	}
	folder, err := absolute(folder)
	return pattern{asFolder(folder), glob}, err
}

// prefix is what all selected names start with.
func (p pattern) prefix() string {
	if i := strings.IndexAny(p.glob, globCharacters); i >= 0 {
		return p.glob[:i]
	}
	return ""
}

// selects reports whether the glob matches the name or a folder above it, with
// nothing hidden on the way.
func (p pattern) selects(name string) bool {
	matched, end := p.glob == "", -1
	for part := range strings.SplitSeq(name, "/") {
		if p.hides(part) {
			return false
		}
		end += len(part) + 1
		matched = matched || doublestar.MatchUnvalidated(p.glob, name[:end])
	}
	// S3 tools mark folders with empty objects of these names.
	return matched && name != "" && !strings.HasSuffix(name, "/") && !strings.HasSuffix(name, "_$folder$")
}

// hides reports whether one part of a name is hidden, and not spelled out.
func (p pattern) hides(part string) bool {
	if !strings.HasPrefix(part, ".") && (!strings.HasPrefix(part, "_") || strings.Contains(part, "=")) {
		return false
	}
	return !slices.ContainsFunc(strings.Split(p.glob, "/"), func(glob string) bool {
		return strings.HasPrefix(glob, part[:1]) && doublestar.MatchUnvalidated(glob, part)
	})
}

// enters reports whether anything under a folder could be selected.
func (p pattern) enters(folder string) bool {
	parts := strings.Split(folder, "/")
	if slices.ContainsFunc(parts, p.hides) {
		return false
	}
	for i, glob := range strings.Split(p.glob, "/") {
		if i == len(parts) || glob == "" || glob == "**" || !doublestar.ValidatePattern(glob) {
			break // an invalid part is half of a {a/b,c} group
		}
		if !doublestar.MatchUnvalidated(glob, parts[i]) {
			return false
		}
	}
	return true
}
