package analyzers

import (
	"slices"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
)

func TestFarBelowTheTopOnlyALateRecordHasItsKeyLookedUp(t *testing.T) {
	// 0 is replayed, and 1 succeeds for the first time after the records above it.
	s, history := newService(t, testConfig), play("")
	s.feed(history, "a poll 0-1; a ok 0 key=x; a failed 1 key=y; a ok 50000 key=x; a ok 900000 key=y")
	history.batches = nil
	for _, batch := range history.then("wait 1m; a poll 0-1; a ok 0 key=x; a ok 1 key=y").batches {
		s.receive(batch)
	}
	for _, window := range s.auditor.Windows() {
		s.auditor.Join(window, s.read(window), s.now)
	}
	if got := s.auditor.KeyLookups(); len(got) != 1 || !slices.Equal(got[0].Keys, []uint64{schema.KeyHash([]byte("y"))}) {
		t.Errorf("got %+v, want a lookup of y alone", got)
	}
	s.pass(0)
	if !slices.ContainsFunc(s.all(), func(f schema.Finding) bool { return f.Kind == schema.OrderInversion && f.Ranges.String() == "1" }) {
		t.Errorf("got %q, want 1 overtaken", brief(s.all()))
	}
}
