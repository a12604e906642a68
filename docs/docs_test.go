//go:build unix

// Package docs_test checks README.md and the pages of this folder: their Go
// compiles, their commands succeed, and their links lead somewhere.
package docs_test

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
)

type page struct {
	path           string
	blocks         []block
	links, anchors []string
}

// A block is fenced code.
type block struct {
	info, code string
	line       int    // of its first line
	given      string // the declarations in a comment <!-- given: ... --> just above it
}

var (
	markdown     = parser.New(parser.WithExtensions(extension.NewTableParser()), parser.WithAutoHeadingID())
	givenComment = regexp.MustCompile(`<!-- given: (.*) -->\s*$`)
	// A block under another name, such as bash, would go unchecked.
	knownFences = []string{"go", "sh", "sh no-run", "text", "json", "yaml", "mermaid", ""}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readPage(t *testing.T, path string) page {
	source, err := os.ReadFile(path)
	check(t, err)
	p := page{path: path}
	check(t, ast.Walk(markdown.Parse(source), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Link:
			p.links = append(p.links, n.Destination.Value(source))
		case *ast.Image:
			p.links = append(p.links, n.Destination.Value(source))
		case *ast.Heading:
			id, _ := n.Attribute("id")
			p.anchors = append(p.anchors, id.Value(source))
		case *ast.CodeBlock:
			if n.Info.IsEmpty() {
				break
			}
			above := strings.TrimRight(string(source[:n.Info.Index().Start]), "`")
			b := block{info: n.Info.Value(source), code: n.Value.Str(source), line: strings.Count(above, "\n") + 2}
			if match := givenComment.FindStringSubmatch(above); match != nil {
				b.given = match[1]
			}
			if !slices.Contains(knownFences, b.info) {
				t.Errorf("%s:%d: the fence %q is none of %q", path, b.line, b.info, knownFences)
			}
			p.blocks = append(p.blocks, b)
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func eachPage(t *testing.T, f func(*testing.T, page)) {
	paths, err := filepath.Glob("*.md")
	check(t, err)
	for _, path := range append(paths, "../README.md") {
		t.Run(filepath.Base(path), func(t *testing.T) { f(t, readPage(t, path)) })
	}
}

func TestLinks(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		for _, link := range p.links {
			u, err := url.Parse(link)
			check(t, err)
			if u.IsAbs() {
				continue
			}
			target := p.path
			if u.Path != "" {
				target = filepath.Join(filepath.Dir(p.path), u.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", link, err)
			} else if u.Fragment != "" && !slices.Contains(readPage(t, target).anchors, u.Fragment) {
				t.Errorf("%s: there is no such heading", link)
			}
		}
	})
}
