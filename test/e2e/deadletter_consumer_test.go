package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
)

// deadLettering makes a consumer take one record at a time, and dead-letter those that are poison.
type deadLettering struct {
	Topic string
	// Output, if set, makes it transactional, and takes its effects in place of the ledger.
	Output string
	// Proxy, if set, is dialed in place of the broker.
	Proxy string
	// DieAt is a poison record's offset, or 0. The consumer kills itself between that record's write and its commit.
	DieAt int64
	// Unheard leaves it to chance how much evidence is out by then.
	Unheard bool
}

const poison = "poison"

var (
	errPoison = errors.New("the record is poison")
	inHandler = franzaudit.Failure{Stage: "handle", Attempts: 1}
)

func (d *deadLettering) dieIfDue(r *kgo.Record, flush func(context.Context) error) {
	if d.DieAt == 0 || r.Offset != d.DieAt {
		return
	}
	if !d.Unheard {
		_ = flush(context.Background()) // Only the end of its context makes it fail.
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

// handleOrDeadLetter goes on after a refused write, as many consumers do.
func (c consumer) handleOrDeadLetter(client *franzaudit.Client, r *kgo.Record, ledger io.Writer) error {
	ctx := context.Background()
	if !bytes.HasPrefix(r.Value, []byte(poison)) {
		if err := json.NewEncoder(ledger).Encode(effect{record: record{r.Partition, uint64(r.Offset)}}); err != nil {
			return err
		}
		client.Done(r, nil)
		return client.CommitRecords(ctx, r)
	}
	client.Done(r, errPoison)
	if c.Habit == commitFirst {
		err := client.CommitRecords(ctx, r)
		c.DeadLetters.dieIfDue(r, client.FlushEvidence)
		_ = client.DeadLetter(ctx, r, c.DeadLetters.Topic, inHandler)
		return err
	}
	_ = client.DeadLetter(ctx, r, c.DeadLetters.Topic, inHandler)
	c.DeadLetters.dieIfDue(r, client.FlushEvidence)
	return client.CommitRecords(ctx, r)
}

// transact gives each record a transaction, and gives up on an EndTxn only once it is told to stop.
func (c consumer) transact(running context.Context, audit franzaudit.Options) error {
	d, options := c.DeadLetters, append(c.options(), kgo.TransactionalID(c.Group))
	if d.Proxy != "" {
		options = append(options, kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, d.Proxy)
		}))
	}
	session, err := franzaudit.NewGroupTransactSessionWith(audit, options...)
	if err != nil {
		return err
	}
	defer session.CloseAllowingRebalance()
	for err == nil && running.Err() == nil {
		if err := session.Begin(); err != nil {
			return err
		}
		for _, r := range session.PollRecords(running, 1).Records() {
			if bytes.HasPrefix(r.Value, []byte(poison)) {
				session.Done(r, errPoison)
				err = session.DeadLetter(context.Background(), r, d.Topic, inHandler)
				d.dieIfDue(r, session.FlushEvidence)
			} else {
				err = session.ProduceSync(context.Background(), &kgo.Record{Topic: d.Output, Value: strconv.AppendInt(nil, r.Offset, 10)}).FirstErr()
				session.Done(r, err)
			}
		}
		session.AllowRebalance()
		if _, ended := session.End(running, err == nil); running.Err() == nil {
			err = errors.Join(err, ended)
		}
	}
	return err
}
