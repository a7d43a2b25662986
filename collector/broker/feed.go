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
	// feedQueue bounds the entries that wait for a pass. The rest wait in Kafka.
	feedQueue = 1 << 16
	// retryDenied is how long a refused read is left alone.
	retryDenied = time.Minute
)

// commitFeed follows the offsets topic. A goroutine receives its records as they are
// written, to time them, and each pass takes them in order.
type commitFeed struct {
	kafka *cluster
	now   func() int64
	clock brokerClock
	// feedRun is nil while the topic is not being read.
	*feedRun
	// unborn says that the topic did not exist at the last try.
	unborn   bool
	denial   error
	deniedAt int64
}

// feedRun is one unbroken reading of the offsets topic.
type feedRun struct {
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

func (f *commitFeed) running() bool { return f.feedRun != nil }

// start begins at the topic's end, and reports whether it has just done so. If the
// topic is new and no commit has been seen by other means, it reads all of it instead.
func (f *commitFeed) start(ctx context.Context, nothingSeen bool) (atEnd bool) {
	if f.running() {
		return false
	}
	if f.denial != nil && f.now()-f.deniedAt < int64(retryDenied) {
		f.kafka.note(ctx, followCommits, offsetsTopic, f.denial)
		return false
	}
	whole := f.unborn && nothingSeen
	err := f.open(ctx, whole)
	f.kafka.note(ctx, followCommits, offsetsTopic, err)
	f.denial = nil
	if denied(err) {
		f.denial, f.deniedAt = err, f.now()
	}
	return f.running() && !whole
}

func (f *commitFeed) open(ctx context.Context, whole bool) error {
	metadata, err := f.kafka.metadata(ctx, []string{offsetsTopic})
	if err != nil || len(metadata.Topics) != 1 {
		return err
	}
	err = kerr.ErrorForCode(metadata.Topics[0].ErrorCode)
	f.unborn = errors.Is(err, kerr.UnknownTopicOrPartition)
	if f.unborn {
		return nil
	} else if err != nil {
		return err
	}
	run := &feedRun{topic: descriptionOf(metadata.Topics[0]), next: map[int32]int64{}, histories: map[int32]*history{}}
	if run.began, err = f.ends(ctx, run.topic); err != nil {
		return err
	}
	// A consumer would learn of a refusal only after this pass had relied on it.
	first := partition{offsetsTopic, 0}
	if _, err := f.kafka.fetch(ctx, run.topic, position{first, run.began[first].offset}, 1); err != nil {
		return err
	}
	offsets := map[int32]kgo.Offset{}
	for p, end := range run.began {
		if !whole {
			run.next[p.index] = int64(end.offset)
		}
		offsets[p.index] = kgo.NewOffset().At(run.next[p.index])
	}
	// Transactions are settled by their markers, as the coordinator does it. With
	// read_committed, one open transaction would hide the commits of every group beside it.
	client, err := kgo.NewClient(slices.Concat(f.kafka.options, []kgo.Opt{
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{offsetsTopic: offsets}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(4 << 20),
	})...)
	if err != nil {
		return err
	}
	ctx, run.cancel = context.WithCancel(context.WithoutCancel(ctx))
	run.entries, f.feedRun = make(chan entry, feedQueue), run
	go run.receive(ctx, client, f.now)
	return nil
}

func (run *feedRun) receive(ctx context.Context, client *kgo.Client, now func() int64) {
	defer close(run.entries)
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		run.err = fetches.Err()
		if run.err != nil {
			return
		}
		received := now()
		for record := range fetches.RecordsAll() {
			e := decode(record)
			e.received = received
			run.entries <- e
		}
	}
}

func (f *commitFeed) ends(ctx context.Context, topic description) (map[partition]listed, error) {
	times := map[partition]int64{}
	for index := range topic.leaders {
		times[partition{offsetsTopic, index}] = logEnd
	}
	ends := f.kafka.listOffsets(ctx, followCommits, readUncommitted, times)
	if len(ends) < len(times) || len(ends) == 0 {
		return nil, errors.New("the end of a partition is unknown")
	}
	return ends, nil
}

// catchUp hands over the entries up to the topic's present end, which include
// every commit that a coordinator has reported so far. If it cannot, it stops the commit feed.
func (f *commitFeed) catchUp(ctx context.Context, take func(entry)) {
	if f.running() && f.kafka.note(ctx, followCommits, offsetsTopic, f.drain(ctx, take)) {
		f.stop()
	}
}

func (f *commitFeed) drain(ctx context.Context, take func(entry)) error {
	ends, err := f.ends(ctx, f.topic)
	if err != nil {
		return err
	}
	maps.DeleteFunc(ends, func(p partition, end listed) bool { return f.next[p.index] >= int64(end.offset) })
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for len(ends) > 0 {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the reader fell behind: %w", ctx.Err())
		case e, open := <-f.entries:
			if !open {
				return f.err
			}
			p := partition{offsetsTopic, e.offsetsPartition}
			f.next[e.offsetsPartition] = e.position + 1
			if e.position+1 >= int64(ends[p].offset) {
				delete(ends, p)
			}
			if e.kind == offsetCommit && !e.removed && e.stamped > 0 && e.position >= int64(f.began[p].offset) {
				f.clock.observe(e.stamped, e.received)
			}
			take(e)
		}
	}
	return nil
}

func (f *commitFeed) stop() {
	if f.running() {
		f.cancel()
		// Emptying the queue lets its goroutine end.
		for range f.entries {
		}
		f.feedRun = nil
	}
}
