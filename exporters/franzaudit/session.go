package franzaudit

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// GroupTransactSession is a kgo.GroupTransactSession that leaves evidence. What is
// reported between Begin and End, dead letters included, takes the transaction's outcome.
type GroupTransactSession struct {
	*kgo.GroupTransactSession
	recorder.Attempts[*kgo.Record, kgo.RecordHeader]
	audited *Client
}

// NewGroupTransactSession is kgo.NewGroupTransactSession with an audit, which the OTEL_* variables configure.
func NewGroupTransactSession(opts ...kgo.Opt) (*GroupTransactSession, error) {
	return NewGroupTransactSessionWith(Options{}, opts...)
}

// NewGroupTransactSessionWith is NewGroupTransactSession with options for the audit.
func NewGroupTransactSessionWith(options Options, opts ...kgo.Opt) (*GroupTransactSession, error) {
	user, err := readSettings(opts)
	if err != nil {
		return nil, err
	}
	s := &GroupTransactSession{}
	s.audited, err = newClient(options, user, opts, func(opts ...kgo.Opt) (_ *kgo.Client, err error) {
		if s.GroupTransactSession, err = kgo.NewGroupTransactSession(opts...); err != nil {
			return nil, err
		}
		return s.Client(), nil
	})
	if err != nil {
		return nil, err
	}
	s.Attempts = s.audited.Attempts
	return s, nil
}

// Begin is kgo.GroupTransactSession.Begin.
func (s *GroupTransactSession) Begin() error {
	err := s.GroupTransactSession.Begin()
	if err == nil {
		s.audited.abandonTransaction() // An End that failed before it sent anything left one open.
		s.audited.recorder.BeginTransaction()
	}
	return err
}

// End is kgo.GroupTransactSession.End, and reports the transaction's attempts and offsets. They
// are rolled back if it aborted, as after a rebalance, and in doubt if its commit was never answered.
func (s *GroupTransactSession) End(ctx context.Context, commit kgo.TransactionEndTry) (committed bool, err error) {
	committed, err = s.GroupTransactSession.End(ctx, commit)
	switch fate, final := s.audited.tap.TransactionFate(); {
	case committed:
		s.audited.tap.EndTransaction(schema.OK)
	case err == nil:
		s.audited.tap.EndTransaction(schema.RolledBack)
	case final:
		s.audited.tap.EndTransaction(fate)
	}
	return committed, err
}

// PollFetches is Client.PollFetches.
func (s *GroupTransactSession) PollFetches(ctx context.Context) kgo.Fetches {
	return s.audited.PollFetches(ctx)
}

// PollRecords is Client.PollRecords.
func (s *GroupTransactSession) PollRecords(ctx context.Context, maxPollRecords int) kgo.Fetches {
	return s.audited.PollRecords(ctx, maxPollRecords)
}

// DeadLetter is Client.DeadLetter, inside the transaction. If it fails, End with kgo.TryAbort.
func (s *GroupTransactSession) DeadLetter(ctx context.Context, record *kgo.Record, topic string, failure Failure) error {
	return s.audited.DeadLetter(ctx, record, topic, failure)
}

// Defer is Client.Defer, inside the transaction. If it fails, End with kgo.TryAbort.
func (s *GroupTransactSession) Defer(ctx context.Context, record *kgo.Record, topic string, failure Failure) error {
	return s.audited.Defer(ctx, record, topic, failure)
}

// Redrive is Client.Redrive, inside the transaction. If it fails, End with kgo.TryAbort.
func (s *GroupTransactSession) Redrive(ctx context.Context, record *kgo.Record) error {
	return s.audited.Redrive(ctx, record)
}

// FlushEvidence is Client.FlushEvidence. The attempts of an open transaction stay behind.
func (s *GroupTransactSession) FlushEvidence(ctx context.Context) error {
	return s.audited.FlushEvidence(ctx)
}

// Close is Client.Close. A transaction that is still open never commits, so its attempts are rolled back.
func (s *GroupTransactSession) Close() { s.audited.Close() }

// CloseAllowingRebalance is Client.CloseAllowingRebalance.
func (s *GroupTransactSession) CloseAllowingRebalance() { s.audited.CloseAllowingRebalance() }

// abandonTransaction ends the evidence of a transaction that the client will say no more about, if there is one.
func (c *Client) abandonTransaction() {
	fate, _ := c.tap.TransactionFate()
	c.tap.EndTransaction(fate)
}
