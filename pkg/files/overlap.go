package files

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
)

// checkInput refuses an output that holds any of the input's files, or whose
// own files the input's path would select. In the first case a retried task
// could find its input gone; in the second each run would read the last one's
// output.
func (t Target) checkInput(l *Listing) error {
	out := realFolder(t.Path)
	overlaps := false
	if l.pattern.folder != "" {
		in := realFolder(l.pattern.folder)
		below, inside := strings.CutPrefix(out, in)
		overlaps = strings.HasPrefix(in, out) && l.pattern.glob == "" || inside && l.pattern.selects(below+"part-"+t.Job)
	}
	for i := 0; i < len(l.Files) && !overlaps; i++ {
		file := l.Files[i].Path
		overlaps = strings.HasPrefix(file, t.Path) || isLocal(out) && strings.HasPrefix(realPath(file), out)
	}
	if overlaps {
		return fmt.Errorf("output %s overlaps the input %s: save to another folder", strings.TrimSuffix(t.Path, "/"), l.Path)
	}
	return nil
}

// checkOutput refuses two saves of one job of which one holds the other.
func (t Target) checkOutput(other Target) error {
	if a, b := realFolder(t.Path), realFolder(other.Path); strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
		return fmt.Errorf("the job saves to both %s and %s, which overlap", other.Path, t.Path)
	}
	return nil
}

func realFolder(folder string) string { return asFolder(realPath(folder)) }

// realPath resolves the links in as much of a path as exists.
func realPath(file string) string {
	if !isLocal(file) {
		return file
	}
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return filepath.ToSlash(resolved)
	}
	if dir := parent(file); dir != "" {
		return path.Join(realPath(dir), path.Base(file))
	}
	return file
}
