package files

import (
	"bytes"
	"strings"

	"github.com/mayfly/mayfly/pkg/codec"
)

// LineFormat reads records into strings.
func LineFormat(d Delimiter) ReadFormat {
	return ReadFormat{Splittable: d.splittable(), Sampleable: true, Read: func(in *Input, slot any, next func()) error {
		return in.Lines(d, slot.(*string), next)
	}}
}

// Lines stores each of the piece's records in line, without its delimiter, and
// calls next. The strings are views of chunks, and safe to keep.
func (in *Input) Lines(d Delimiter, line *string, next func()) error {
	return in.Chunks(d, func(_ int64, chunk []byte) error {
		text := codec.String(chunk)
		switch {
		case len(d) > 1:
			splitAtString(text, string(d), line, next)
		case len(d) == 1:
			splitAtByte(text, d[0], line, next)
		case bytes.IndexByte(chunk, '\r') < 0:
			splitAtByte(text, '\n', line, next)
		default:
			splitAtLineEnds(text, line, next)
		}
		return nil
	})
}

func splitAtByte(text string, delimiter byte, line *string, next func()) {
	for text != "" {
		i := strings.IndexByte(text, delimiter)
		if i < 0 {
			*line, text = text, ""
		} else {
			*line, text = text[:i], text[i+1:]
		}
		next()
	}
}

func splitAtString(text, delimiter string, line *string, next func()) {
	for text != "" {
		*line, text, _ = strings.Cut(text, delimiter)
		next()
	}
}

// splitAtLineEnds takes the runs between carriage returns, and splits those at
// line feeds, so that each byte is scanned twice whatever the mix of endings.
func splitAtLineEnds(text string, line *string, next func()) {
	for {
		i := strings.IndexByte(text, '\r')
		if i < 0 {
			splitAtByte(text, '\n', line, next)
			return
		}
		run := text[:i]
		for j := strings.IndexByte(run, '\n'); j >= 0; j = strings.IndexByte(run, '\n') {
			*line, run = run[:j], run[j+1:]
			next()
		}
		*line, text = run, strings.TrimPrefix(text[i+1:], "\n")
		next()
	}
}
