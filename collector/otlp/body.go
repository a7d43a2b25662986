package otlp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

const (
	firstBodyBytes = 32 << 10
	maxPooledBody  = 4 << 20
)

// body is a request's bytes, in a buffer that is reused.
type body struct{ bytes []byte }

var bodies = sync.Pool{New: func() any { return new(body) }}

func newBody() *body { return bodies.Get().(*body) }

func (b *body) release() {
	if cap(b.bytes) <= maxPooledBody {
		b.bytes = b.bytes[:0]
		bodies.Put(b)
	}
}

// fill reads all of source. The share grows as the bytes arrive, so a declared length alone reserves little.
func (b *body) fill(source io.Reader, held *share) error {
	before := held.bytes
	for room := 0; ; {
		if len(b.bytes) == room {
			if room > maxRequestBytes {
				return errTooManyBytes
			}
			room = max(2*room, firstBodyBytes)
			if room >= maxRequestBytes {
				room = maxRequestBytes + 1
			}
			if err := held.resize(before + room); err != nil {
				return err
			}
			if cap(b.bytes) < room {
				b.bytes = append(make([]byte, 0, room), b.bytes...)
			}
		}
		n, err := source.Read(b.bytes[len(b.bytes):room])
		b.bytes = b.bytes[:len(b.bytes)+n]
		if err != nil && len(b.bytes) <= maxRequestBytes {
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
	}
}

type inflater struct {
	// gzip reads a bufio.Reader fastest, and would allocate one for each request.
	compressed bufio.Reader
	gzip       gzip.Reader
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

// inflate is fill for gzip data.
func (b *body) inflate(source io.Reader, held *share) error {
	z := inflaters.Get().(*inflater)
	defer inflaters.Put(z)
	z.compressed.Reset(source)
	defer z.compressed.Reset(nil)
	if err := z.gzip.Reset(&z.compressed); err != nil {
		return fmt.Errorf("it does not start as gzip data: %w", err)
	}
	return b.fill(&z.gzip, held)
}
