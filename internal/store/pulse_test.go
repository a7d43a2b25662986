package store

import (
	"testing"
	"time"
)

func TestInboxMeasuresTheTimeWithoutAPulse(t *testing.T) {
	s := fresh(t)
	in := s.OpenInbox(Cursor{})
	must(t, s.Append(t.Context(), attempt(1)))
	if requireNews(t, in, 1); in.Pulseless != 0 || in.Cursor.Pulse != 0 {
		t.Fatalf("without any receiver: %v since %d", in.Pulseless, in.Cursor.Pulse)
	}

	// Evidence from a file or a watcher is no pulse.
	in.Cursor.Pulse = in.Cursor.At.Add(-time.Hour).UnixNano()
	must(t, s.Append(t.Context(), attempt(2)))
	if requireNews(t, in, 2); in.Pulseless < time.Hour {
		t.Errorf("an hour after the last pulse: %v", in.Pulseless)
	}

	// The read that ends a gap still tells of it. This pulse is read back, as one of another process is.
	in.Close()
	must(t, s.Pulse(t.Context()))
	in = s.OpenInbox(in.Cursor)
	if requireNews(t, in); in.Pulseless < time.Hour {
		t.Errorf("at the end of the gap: %v", in.Pulseless)
	}
	if requireNews(t, in); in.Pulseless >= time.Hour {
		t.Errorf("after the gap: %v", in.Pulseless)
	}
}
