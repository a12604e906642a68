package json

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Writer returns the format that writes JSON Lines. A record keeps the fields
// that its folders carry, since a member that a table lacks does no harm.
func Writer() files.WriteFormat {
	return files.WriteFormat{Tag: tag, Extension: ".json", NewWriter: newWriter}
}

type writer struct {
	out     io.Writer
	slot    any
	buf     bytes.Buffer
	encoder *jsontext.Encoder
}

func newWriter(out files.Output, slot any) (files.RecordWriter, error) {
	w := &writer{out: out, slot: slot}
	w.encoder = jsontext.NewEncoder(&w.buf,
		json.Deterministic(true),
		json.FormatNilSliceAsNull(true),
		json.FormatNilMapAsNull(true),
		jsonv1.FormatDurationAsNano(true),
	)
	return w, nil
}

func (w *writer) Write() error {
	if err := json.MarshalEncode(w.encoder, w.slot); err != nil {
		return wire.Fatalf("write a record as JSON: %v", err)
	}
	if w.buf.Len() < formats.FlushSize {
		return nil
	}
	return w.Close()
}

func (w *writer) Close() error {
	_, err := w.buf.WriteTo(w.out)
	return err
}
