package otlp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// ReadFile streams OTLP JSON, one request a line or indented documents, and calls
// emit with each request's evidence. Errors and the first rejection read
// "name:line: cause". After an error, the tally covers the requests already emitted.
// Unlike the receivers, it accepts the watcher's observations, and marks chunks as Imported.
func ReadFile(name string, r io.Reader, emit func(schema.Batch) error) (Tally, error) {
	text := bufio.NewReader(withoutBOM(r))
	head, _ := text.Peek(64) // A read error comes again with the next read.
	notText := checkText(head)

	lines := &lineCounter{reader: text}
	d := jsonDecoder{jsonTokens: newJSONTokens(lines), readsFile: true}
	var total Tally
	for !d.atEnd() {
		request := d.readRequest()
		line := lines.lineAt(request.startAt)
		if d.err != nil {
			line, cause := locateFailure(&d, &request, lines)
			if notText != nil {
				line, cause = 1, notText
			}
			return total, fmt.Errorf("%s:%d: %w", name, line, cause)
		}
		if request.foreignKey != "" {
			return total, fmt.Errorf(`%s:%d: not an OTLP trace request: it has %.*q and no "resourceSpans"`,
				name, line, maxShown, request.foreignKey)
		}
		if request.tally.Rejected > 0 {
			request.tally.FirstRejection = fmt.Sprintf("%s:%d: %s", name, lines.lineAt(request.rejectedAt), request.tally.FirstRejection)
		}
		if request.tally.Unlinked > 0 {
			request.tally.FirstUnlinked = fmt.Sprintf("%s:%d: %s", name, line, request.tally.FirstUnlinked)
		}
		if err := emit(request.batch); err != nil {
			return total, fmt.Errorf("%s:%d: %w", name, line, err)
		}
		total.Add(request.tally)
		notText = nil
		lines.forget(d.tokens.InputOffset())
	}
	return total, nil
}

// checkText explains a file whose first bytes no JSON can have.
func checkText(head []byte) error {
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		return errors.New("gzip data, not OTLP JSON: decompress it first")
	case slices.ContainsFunc(head, func(c byte) bool { return c < ' ' && c != '\t' && c != '\r' && c != '\n' }):
		return errors.New("binary data such as protobuf, not OTLP JSON: export the spans as JSON, in UTF-8")
	default:
		return nil
	}
}

// locateFailure finds the line to blame. A line that is cut short shows only on
// a later one, so a request that is not indented is blamed where it starts.
func locateFailure(d *jsonDecoder, request *jsonRequest, lines *lineCounter) (int, error) {
	at, cause := d.failure()
	line, start := lines.lineAt(at), lines.lineAt(request.startAt)
	if request.firstKeyAt != 0 && lines.lineAt(request.firstKeyAt) == start && line > start {
		return start, fmt.Errorf("the request on this line is truncated, or breaks on line %d: %w", line, cause)
	}
	return line, cause
}

// lineCounter turns byte offsets into line numbers, for the request being read.
type lineCounter struct {
	reader io.Reader
	offset int64
	// newlines holds the offset of each newline that has been read and not forgotten.
	newlines  []int64
	forgotten int
}

func (l *lineCounter) Read(p []byte) (int, error) {
	n, err := l.reader.Read(p)
	for line := range bytes.Lines(p[:n]) {
		if l.offset += int64(len(line)); line[len(line)-1] == '\n' {
			l.newlines = append(l.newlines, l.offset-1)
		}
	}
	return n, err
}

func (l *lineCounter) lineAt(offset int64) int {
	before, _ := slices.BinarySearch(l.newlines, offset)
	return l.forgotten + before + 1
}

func (l *lineCounter) forget(below int64) {
	n, _ := slices.BinarySearch(l.newlines, below)
	l.forgotten += n
	l.newlines = l.newlines[n:]
}
