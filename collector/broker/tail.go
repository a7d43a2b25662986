package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// tailQueue bounds the entries that wait for a pass. The rest wait in Kafka.
	tailQueue = 1 << 16
	// retryDenied is how long a refused read is left alone.
	retryDenied = time.Minute
)

// tail follows the offsets topic. A goroutine receives its records as they are
// written, to time them, and each pass takes them in order.
type tail struct {
	kafka *cluster
	now   func() int64
	clock brokerClock
	// feed is nil while the topic is not being read.
	*feed
	// unborn says that the topic did not exist at the last try.
	unborn   bool
	denial   error
	deniedAt int64
}

// feed is one unbroken reading of the offsets topic.
type feed struct {
	entries chan entry
	// err is set before entries is closed.
	err    error
	cancel context.CancelFunc
	topic  description
	// began holds the log ends when it started, and next the first position not yet taken.
	began map[partition]listed
	next  map[int32]int64
	// histories holds the progress in reading what came before, where that is needed.
	histories map[int32]*history
}

func (t *tail) running() bool { return t.feed != nil }

// start begins at the topic's end, and reports whether it has just done so. If the
// topic is new and no commit has been seen by other means, it reads all of it instead.
func (t *tail) start(ctx context.Context, nothingSeen bool) (atEnd bool) {
	if t.running() {
		return false
	}
	if t.denial != nil && t.now()-t.deniedAt < int64(retryDenied) {
		t.kafka.note(ctx, tailCommits, offsetsTopic, t.denial)
		return false
	}
	whole := t.unborn && nothingSeen
	err := t.open(ctx, whole)
	t.kafka.note(ctx, tailCommits, offsetsTopic, err)
	if t.denial = nil; denied(err) {
		t.denial, t.deniedAt = err, t.now()
	}
	return t.running() && !whole
}

func (t *tail) open(ctx context.Context, whole bool) error {
	metadata, err := t.kafka.metadata(ctx, []string{offsetsTopic})
	if err != nil || len(metadata.Topics) != 1 {
		return err
	}
	err = kerr.ErrorForCode(metadata.Topics[0].ErrorCode)
	if t.unborn = errors.Is(err, kerr.UnknownTopicOrPartition); t.unborn {
		return nil
	} else if err != nil {
		return err
	}
	f := &feed{topic: descriptionOf(metadata.Topics[0]), next: map[int32]int64{}, histories: map[int32]*history{}}
	if f.began, err = t.ends(ctx, f.topic); err != nil {
		return err
	}
	// A consumer would learn of a refusal only after this pass had relied on it.
	first := partition{offsetsTopic, 0}
	if _, err := t.kafka.fetch(ctx, f.topic, position{first, f.began[first].offset}, 1); err != nil {
		return err
	}
	offsets := map[int32]kgo.Offset{}
	for p, end := range f.began {
		if !whole {
			f.next[p.index] = int64(end.offset)
		}
		offsets[p.index] = kgo.NewOffset().At(f.next[p.index])
	}
	// Transactions are settled by their markers, as the coordinator does it. With
	// read_committed, one open transaction would hide the commits of every group beside it.
	client, err := kgo.NewClient(slices.Concat(t.kafka.options, []kgo.Opt{
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{offsetsTopic: offsets}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(4 << 20),
	})...)
	if err != nil {
		return err
	}
	ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
	f.entries, t.feed = make(chan entry, tailQueue), f
	go f.receive(ctx, client, t.now)
	return nil
}

func (f *feed) receive(ctx context.Context, client *kgo.Client, now func() int64) {
	defer close(f.entries)
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if f.err = fetches.Err(); f.err != nil {
			return
		}
		received := now()
		for record := range fetches.RecordsAll() {
			e := decode(record)
			e.received = received
			f.entries <- e
		}
	}
}

func (t *tail) ends(ctx context.Context, topic description) (map[partition]listed, error) {
	times := map[partition]int64{}
	for index := range topic.leaders {
		times[partition{offsetsTopic, index}] = logEnd
	}
	ends := t.kafka.listOffsets(ctx, tailCommits, readUncommitted, times)
	if len(ends) < len(times) || len(ends) == 0 {
		return nil, errors.New("the end of a partition is unknown")
	}
	return ends, nil
}

// catchUp hands over the entries up to the topic's present end, which include
// every commit that a coordinator has reported so far. If it cannot, it stops the tail.
func (t *tail) catchUp(ctx context.Context, take func(entry)) {
	if t.running() && t.kafka.note(ctx, tailCommits, offsetsTopic, t.drain(ctx, take)) {
		t.stop()
	}
}

func (t *tail) drain(ctx context.Context, take func(entry)) error {
	ends, err := t.ends(ctx, t.topic)
	if err != nil {
		return err
	}
	maps.DeleteFunc(ends, func(p partition, end listed) bool { return t.next[p.index] >= int64(end.offset) })
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for len(ends) > 0 {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the reader fell behind: %w", ctx.Err())
		case e, open := <-t.entries:
			if !open {
				return t.err
			}
			p := partition{offsetsTopic, e.journal}
			if t.next[e.journal] = e.position + 1; e.position+1 >= int64(ends[p].offset) {
				delete(ends, p)
			}
			if e.kind == offsetCommit && !e.removed && e.stamped > 0 && e.position >= int64(t.began[p].offset) {
				t.clock.observe(e.stamped, e.received)
			}
			take(e)
		}
	}
	return nil
}

func (t *tail) stop() {
	if t.running() {
		t.cancel()
		// Emptying the queue lets its goroutine end.
		for range t.entries {
		}
		t.feed = nil
	}
}
