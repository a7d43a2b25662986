package recorder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/exporters/internal/journal"
)

// sweepInterval is how soon a running consumer finds the journal of one that has died beside it.
const sweepInterval = 5 * time.Second

// ReadJournal's errors for a file that has nothing to give, yet or ever.
var (
	ErrLiveJournal  = journal.ErrLive
	ErrEmptyJournal = journal.ErrEmpty
)

// sweep ships and removes the journals of the group's dead runs. It returns false once the sender is stopped.
func (s *sender) sweep() bool {
	files, _ := os.ReadDir(s.folder) // A folder that is gone holds none.
	var dead []string
	for _, file := range files {
		name, path := file.Name(), filepath.Join(s.folder, file.Name())
		if !strings.HasPrefix(name, s.prefix) || !strings.HasSuffix(name, JournalSuffix) || !file.Type().IsRegular() || s.unreadable[path] {
			continue
		}
		// All shrink before any is shipped, so that a crash loop during an outage does not fill the disk.
		switch err := journal.Shrink(path); {
		case errors.Is(err, journal.ErrLive):
		case errors.Is(err, journal.ErrEmpty):
			if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
				s.giveUp(path, journal.Remove(path))
			}
		default:
			dead = append(dead, path)
		}
	}
	for _, path := range dead {
		left, err := readRemains(path)
		if err != nil {
			s.giveUp(path, err)
			continue
		}
		e := newEncoder(&left.run, s.encoder.pairs)
		for spans := range left.requests {
			if s.send(e, spans) != nil {
				return false
			}
		}
		if left.doubt != "" {
			s.onError(fmt.Errorf("commitaudit: shipped the journal %s without its run's last moments, since %s", path, left.doubt))
		}
		s.giveUp(path, journal.Remove(path))
	}
	return true
}

// giveUp reports a journal's error, if it has one, and leaves the file alone from then on.
func (s *sender) giveUp(path string, err error) {
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		s.unreadable[path] = true
		s.onError(fmt.Errorf("commitaudit: %w", err))
	}
}

// IsJournal reports whether a file that starts with these bytes, 16 or more, is for ReadJournal.
func IsJournal(head []byte) bool { return journal.Begins(head) }

// ReadJournal passes on what the next start would ship from a dead run's journal, as OTLP trace
// requests in protobuf, and leaves the file as it is. doubt says why the run's last moments are left out, if they are.
func ReadJournal(ctx context.Context, path string, emit func(request []byte) error) (doubt string, err error) {
	left, err := readRemains(path)
	if err != nil {
		return "", err
	}
	exporter, e := otlptrace.NewUnstarted(requestWriter(emit)), newEncoder(&left.run, plainPairs)
	for spans := range left.requests {
		if err := exporter.ExportSpans(ctx, e.encode(spans)); err != nil {
			return "", fmt.Errorf("journal %s: %w", path, err)
		}
	}
	return left.doubt, nil
}

// requestWriter is an otlptrace.Client with no network.
type requestWriter func([]byte) error

func (requestWriter) Start(context.Context) error { return nil }
func (requestWriter) Stop(context.Context) error  { return nil }

func (emit requestWriter) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	request, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	return emit(request)
}
