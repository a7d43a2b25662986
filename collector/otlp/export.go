package otlp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// maxLineBytes bounds a line that holds more than one span.
	maxLineBytes = 1 << 20
	// maxSpanParts bounds the ranges, runs or events of one span, so that it fits a line.
	maxSpanParts = 4096
)

// FileWriter writes evidence as OTLP JSON that ReadFile turns back into the same evidence.
type FileWriter struct {
	w io.Writer
	// line is an unfinished request, whose spans all come from source.
	line   bytes.Buffer
	source source
}

// source is the resource and the scope of a span.
type source struct {
	instance schema.Instance
	scope    string
}

// NewFileWriter returns a writer that needs no closing: each Write ends its last line.
func NewFileWriter(w io.Writer) *FileWriter { return &FileWriter{w: w} }

// Write leaves out Seals and times of arrival. It fails on evidence that would
// not read back, such as a consumer's event without its span's ids.
func (f *FileWriter) Write(batch schema.Batch) error {
	f.line.Reset()
	for _, s := range regroup(batch.Chunks) {
		if err := f.addEvents(s); err != nil {
			return fmt.Errorf("export group %q, topic %q, partition %d: %w", s.stream.Group, s.stream.Topic, s.stream.Partition, err)
		}
	}
	for _, o := range observationsOf(&batch) {
		if err := f.addObservation(o); err != nil {
			return fmt.Errorf("export an observation: %w", err)
		}
	}
	return f.endLine()
}

const lineEnd = "]}]}]}\n"

func (f *FileWriter) add(from source, s *jsonSpan) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if from != f.source || f.line.Len()+len(",")+len(text)+len(lineEnd) > maxLineBytes {
		if err := f.endLine(); err != nil {
			return err
		}
	}
	if f.line.Len() > 0 {
		f.line.WriteByte(',')
	} else {
		i := from.instance
		resource, err := json.Marshal(texts(schema.AttrService, i.Service, schema.AttrInstance, i.Name, schema.AttrHost, i.Host, schema.AttrRun, i.Run))
		if err != nil {
			return err
		}
		f.source = from
		fmt.Fprintf(&f.line, `{"resourceSpans":[{"resource":{"attributes":%s},"scopeSpans":[{"scope":{"name":%q},"spans":[`, resource, from.scope)
	}
	f.line.Write(text)
	return nil
}

func (f *FileWriter) endLine() error {
	if f.line.Len() == 0 {
		return nil
	}
	f.line.WriteString(lineEnd)
	_, err := f.line.WriteTo(f.w)
	return err
}

type jsonSpan struct {
	TraceID    string          `json:"traceId"`
	SpanID     string          `json:"spanId"`
	Name       string          `json:"name"`
	Kind       int             `json:"kind"`
	Start      int64           `json:"startTimeUnixNano,string"`
	End        int64           `json:"endTimeUnixNano,string"`
	Attributes []jsonAttribute `json:"attributes"`
	Status     struct {
		Code int `json:"code"`
	} `json:"status,omitzero"`
}

type jsonAttribute struct {
	Key   string    `json:"key"`
	Value jsonValue `json:"value"`
}

type jsonValue struct {
	Text  string `json:"stringValue,omitempty"`
	Int   string `json:"intValue,omitempty"`
	Bool  bool   `json:"boolValue,omitempty"`
	Bytes []byte `json:"bytesValue,omitempty"`
	Array struct {
		Values []jsonValue `json:"values"`
	} `json:"arrayValue,omitzero"`
}

// texts takes keys and values in turn, and leaves out the empty values.
func texts(pairs ...string) []jsonAttribute {
	var list []jsonAttribute
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			list = append(list, jsonAttribute{pairs[i], jsonValue{Text: pairs[i+1]}})
		}
	}
	return list
}

// numberValue is a string of digits if highest fits no int. An array has one type, so its elements share a highest.
func numberValue(n, highest uint64) jsonValue {
	if highest >= schema.MaxEnd {
		return jsonValue{Text: strconv.FormatUint(n, 10)}
	}
	return jsonValue{Int: strconv.FormatUint(n, 10)}
}
