package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
)

// consumerVariable makes the test binary a consumer, and holds its settings as JSON.
const consumerVariable = "E2E_CONSUMER"

// habit is when a consumer commits.
type habit int

const (
	processFirst habit = iota
	commitFirst
	// markWhenDone leaves commits to the client's timer and its revoke callback.
	markWhenDone
	// lastWins commits a batch once its last record is done, whatever the other workers still have.
	lastWins
)

type consumer struct {
	Habit habit
	Batch int
	// Work is how long a record takes.
	Work time.Duration
	// Static lets a successor take over at once, without waiting for a killed member's session to end.
	Static bool
	// Eager gives up every partition at each rebalance.
	Eager       bool
	BufferBytes int
	// Workers, if set, share each batch and report their starts.
	Workers int
	Journal string
	// Endpoint defaults to the scenario's serve.
	Endpoint    string
	DeadLetters *deadLettering

	// The scenario sets the rest.
	Brokers                    []string
	Group, Topic, Name, Ledger string
}

// effect is a line of a ledger.
type effect struct {
	record
	Generation int32
}

// runConsumer consumes until standard input closes, and then finishes its batch.
func runConsumer(settings string) error {
	var c consumer
	if err := json.Unmarshal([]byte(settings), &c); err != nil {
		return err
	}
	ledger, err := os.OpenFile(c.Ledger, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer ledger.Close()
	audit := franzaudit.Options{Endpoint: c.Endpoint, Instance: c.Name, BufferBytes: c.BufferBytes, CloseTimeout: 30 * time.Second}
	audit.Journal, audit.ReportsStarts = c.Journal, c.Workers > 0
	running, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	if c.DeadLetters != nil && c.DeadLetters.Output != "" {
		return c.transact(running, audit)
	}
	client, err := franzaudit.NewClientWith(audit, c.options()...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for running.Err() == nil {
		fetches := client.PollRecords(running, c.Batch)
		if err := fetches.Err(); err != nil && !errors.Is(err, context.Canceled) {
			fmt.Fprintln(os.Stderr, "poll:", err)
		}
		if err := c.handle(client, fetches.Records(), ledger); err != nil {
			return err
		}
		client.AllowRebalance()
	}
	return nil
}

func (c consumer) options() []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.ConsumerGroup(c.Group), kgo.ConsumeTopics(c.Topic),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.BlockRebalanceOnPoll(), kgo.HeartbeatInterval(100 * time.Millisecond), kgo.FetchMaxWait(200 * time.Millisecond),
	}
	if c.Habit == markWhenDone {
		options = append(options, kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second))
	} else {
		options = append(options, kgo.DisableAutoCommit())
	}
	if c.Static {
		options = append(options, kgo.InstanceID("only-member"))
	}
	if c.Eager {
		options = append(options, kgo.Balancers(kgo.RangeBalancer()))
	}
	return options
}

func (c consumer) handle(client *franzaudit.Client, batch []*kgo.Record, ledger io.Writer) error {
	if len(batch) == 0 {
		return nil
	}
	if c.DeadLetters != nil {
		return c.handleOrDeadLetter(client, batch[0], ledger)
	}
	if c.Habit == commitFirst {
		if err := client.CommitRecords(context.Background(), batch...); err != nil {
			return err
		}
	}
	if c.Workers > 0 {
		return c.share(client, batch, ledger)
	}
	_, generation := client.GroupMetadata()
	for _, r := range batch {
		time.Sleep(c.Work)
		// One unbuffered write, which a kill cannot take back.
		if err := json.NewEncoder(ledger).Encode(effect{record{r.Partition, uint64(r.Offset)}, generation}); err != nil {
			return err
		}
		client.Done(r, nil)
	}
	switch c.Habit {
	case processFirst:
		return client.CommitRecords(context.Background(), batch...)
	case markWhenDone:
		client.MarkCommitRecords(batch...)
	}
	return nil
}
