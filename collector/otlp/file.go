package otlp

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/commitaudit/commitaudit/schema"
)

// ReadFile streams OTLP JSON, one request a line or indented documents. It calls emit as it goes, with batches that
// may be empty and that need not follow the requests. Errors and the first rejection read "name:line: cause".
// After an error, the tally covers what was emitted.
// Unlike the receivers, it accepts the watcher's observations, and marks chunks as Imported.
func ReadFile(name string, r io.Reader, emit func(schema.Batch) error) (Tally, error) {
	text := bufio.NewReader(withoutBOM(bufio.NewReaderSize(r, 256<<10)))
	head, _ := text.Peek(64) // A read error comes again with the next read.
	notText := checkText(head)

	var total Tally
	var small gatherer
	lines := &lineCounter{reader: text}
	d := jsonDecoder{jsonTokens: newJSONTokens(lines), lines: lines}
	d.take = func(request jsonRequest) error {
		if request.tally.Rejected > 0 {
			request.tally.FirstRejection = fmt.Sprintf("%s:%d: %s", name, request.rejectedAt, request.tally.FirstRejection)
		}
		if request.tally.Unlinked > 0 {
			request.tally.FirstUnlinked = fmt.Sprintf("%s:%d: %s", name, request.startAt, request.tally.FirstUnlinked)
		}
		total.Add(request.tally)
		notText = nil
		return emit(small.add(request.batch))
	}
	var line int
	var err error
	for err == nil && !d.atEnd() {
		request := d.readRequest(nil)
		line = request.startAt
		switch {
		case d.err != nil && notText != nil:
			line, err = 1, notText
		case d.err != nil:
			line, err = locateFailure(&d, &request)
		case request.foreignKey != "":
			err = fmt.Errorf(`not an OTLP trace request: it has %.*q and no "resourceSpans"`, maxShown, request.foreignKey)
		default:
			err = d.take(request)
		}
	}
	if rest := small.rest(); !rest.Empty() {
		err = cmp.Or(err, emit(rest))
	}
	if err != nil {
		return total, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	return total, nil
}

// checkText explains a file whose first bytes no JSON can have.
func checkText(head []byte) error {
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		return errors.New("gzip data, not OTLP JSON: decompress it first")
	case slices.ContainsFunc(head, func(c byte) bool { return c < ' ' && c != '\t' && c != '\r' && c != '\n' }):
		return errors.New("binary data such as protobuf, not OTLP JSON: export the spans as JSON, in UTF-8")
	default:
		return nil
	}
}

// locateFailure finds the line to blame. A line that is cut short shows only on
// a later one, so a request that is not indented is blamed where it starts.
func locateFailure(d *jsonDecoder, request *jsonRequest) (int, error) {
	at, cause := d.failure()
	line, start := d.lines.lineAt(d.tokens, at), request.startAt
	if request.firstKeyAt != 0 && request.firstKeyAt == start && line > start {
		return start, fmt.Errorf("the request on this line is truncated, or breaks on line %d: %w", line, cause)
	}
	return line, cause
}

// lineCounter feeds a tokenizer, and tells the lines of what that has yet to read.
type lineCounter struct {
	reader   io.Reader
	newlines int
	// unbroken counts the bytes since the last span or request began. The decoder may be holding them all.
	unbroken int
}

var errLongSpan = fmt.Errorf("a span, or what lies between two, has over %d MiB", maxRequestBytes>>20)

func (l *lineCounter) Read(p []byte) (int, error) {
	if l.unbroken > maxRequestBytes {
		return 0, errLongSpan
	}
	// Short reads keep lineAt quick.
	n, err := l.reader.Read(p[:min(len(p), 4<<10)])
	l.newlines, l.unbroken = l.newlines+bytes.Count(p[:n], []byte("\n")), l.unbroken+n
	return n, err
}

// advance returns the tokenizer's line.
func (l *lineCounter) advance(tokens *jsontext.Decoder) int {
	l.unbroken = 0
	return l.lineAt(tokens, tokens.InputOffset())
}

func (l *lineCounter) lineAt(tokens *jsontext.Decoder, offset int64) int {
	unread := tokens.UnreadBuffer()
	ahead := min(max(offset-tokens.InputOffset(), 0), int64(len(unread)))
	return 1 + l.newlines - bytes.Count(unread[ahead:], []byte("\n"))
}
