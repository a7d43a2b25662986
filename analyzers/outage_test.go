package analyzers

import (
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const silentLoss = "lost 1-9 critical probable commit_before_process"

// unreachable passes each second for a time in which no span can get in.
func (s *service) unreachable(length time.Duration) {
	for so := time.Second; so <= length; so += time.Second {
		s.auditor.NoteUnreachable(so, s.now.Add(time.Second))
		s.pass(time.Second)
	}
}

func TestGraceStartsAgainAfterAnOutage(t *testing.T) {
	impatient := testConfig
	impatient.Policy = func(schema.Stream) schema.Policy { return schema.Policy{Grace: 10 * time.Second} }
	for grace, config := range map[time.Duration]Config{time.Minute: testConfig, 10 * time.Second: impatient} {
		s := newService(t, config)
		s.feed(play(""), "A poll 0-9; A ok 0; A commit 10")
		s.unreachable(5 * time.Minute)
		s.pass(grace - time.Second)
		s.want()
		s.pass(time.Second)
		s.want(silentLoss)
	}
}

func TestHiccupsDoNotPutALossOff(t *testing.T) {
	s := newService(t, testConfig)
	s.feed(play(""), "A poll 0-9; A ok 0; A commit 10")
	for range 6 {
		s.unreachable(10 * time.Second)
	}
	s.want(silentLoss)
}
