package analyzers

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

func (a *Auditor) coverage(s *stream) schema.Coverage {
	c := schema.Coverage{
		Stream: s.ID, Era: s.Era, Began: s.Began, Superseded: s.Ended != nil, Spans: len(s.Holders) > 0, Commits: s.Broker != nil,
		Delivered: s.Seen.count(), Undecided: s.Undecided.count(), WithinSkew: s.Doubtful, Pending: s.Pending, UnverifiedRanges: schema.Ranges{},
		Skew: time.Duration(a.skew(s)), Owed: s.owed,
	}
	c.InDoubtRanges = s.inDoubt()
	c.InDoubt = c.InDoubtRanges.Len()
	audited := s.Seen.hulls().Hull()
	for id, h := range s.Holders {
		c.LoopSpans = c.LoopSpans || h.Flags&schema.EndsWithLoop != 0
		c.Gaps += a.lookUp(id).gaps()
		if h.HighestCommit != nil {
			c.Commits, audited.End = true, max(audited.End, h.HighestCommit.Offset)
		}
	}
	if b := s.Broker; b != nil {
		c.Broker, c.Position = b.committing() && s.Ended == nil, b.position()
		audited.End = max(audited.End, b.Highest.Offset)
		if b.From != nil {
			audited.Start = min(audited.Start, *b.From)
		}
	}
	if len(s.Seen) > 0 {
		c.UnverifiedRanges = append(c.UnverifiedRanges, schema.SetOf(audited).Subtract(s.Accounted.exact())...)
		c.Unverified = audited.Len() - s.Accounted.within(audited).count()
	}
	return c
}

func (b *broker) position() *schema.Position {
	latest, log := b.latest(), b.log()
	p := &schema.Position{SampledAt: moment(latest.At), Gone: latest.Gone, TopicID: log.TopicID, LogStart: log.LogStart, LogEnd: log.LogEnd}
	if !b.committing() {
		return p
	}
	p.Members, p.Owner, p.Committed = latest.Members, latest.Owner, latest.Committed
	waiting := unread(latest, latest.LastStable)
	waiting.Start = max(waiting.Start, latest.LogStart)
	if p.Lag = waiting.Len(); p.Lag > 0 {
		p.OldestAt, p.Waiting = moment(latest.OldestAt), latest.WaitingSince != 0 && latest.WaitingSince < latest.At
	}
	return p
}
