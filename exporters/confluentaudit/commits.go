package confluentaudit

import (
	"cmp"
	"errors"
	"sync"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// commits records each commit once, at the first sign of it. A commit of stored
// offsets shows as a log line and as an answer, in either order. Both come after
// the offsets were chosen, so a commit may be stamped late but never early.
type commits struct {
	recorder *recorder.Recorder

	mu         sync.Mutex
	partitions map[recorder.Partition]*progress
}

// progress is what is known of one partition's offsets. Zero is none.
type progress struct {
	// stored is what the client would commit now.
	stored int64
	// seen is the highest offset of any commit, and standing of one that did not fail.
	// The client commits a stored offset only if it is higher, so word of a lower one is an echo.
	seen, standing int64
	// ever is seen across assignments, since the log may lag behind a rebalance.
	ever       int64
	unanswered map[int64]*recorder.Commit
	revoked    bool
}

func newCommits(r *recorder.Recorder) *commits {
	return &commits{recorder: r, partitions: map[recorder.Partition]*progress{}}
}

func (c *commits) of(at recorder.Partition) *progress {
	if c.partitions[at] == nil {
		c.partitions[at] = &progress{unanswered: map[int64]*recorder.Commit{}}
	}
	return c.partitions[at]
}

func (c *commits) start(at recorder.Partition, offset int64) {
	if p := c.of(at); p.unanswered[offset] == nil && offset >= 0 {
		p.unanswered[offset] = c.recorder.StartCommit(map[recorder.Partition]int64{at: offset})
		p.seen, p.ever = max(p.seen, offset), max(p.ever, offset)
	}
}

func (c *commits) store(at recorder.Partition, offset int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.of(at).stored = offset
}

// sending is for offsets that the application chose, which may go back.
func (c *commits) sending(offsets []kafka.TopicPartition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range offsets {
		p, offset := c.of(partitionOf(at)), int64(at.Offset)
		p.seen, p.standing = min(p.seen, offset), min(p.standing, offset)
		c.start(partitionOf(at), offset)
	}
}

// chosen is for a stored offset that the client says it is committing.
func (c *commits) chosen(at recorder.Partition, offset int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if offset > c.of(at).ever {
		c.start(at, offset)
	}
}

func (c *commits) answered(offsets []kafka.TopicPartition, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range offsets {
		c.end(partitionOf(at), int64(at.Offset), outcomeOf(cmp.Or(at.Error, err)))
	}
}

func (c *commits) end(at recorder.Partition, offset int64, outcome schema.Outcome) {
	p := c.of(at)
	if offset > p.standing && offset >= p.seen {
		c.start(at, offset)
	}
	if commit := p.unanswered[offset]; commit != nil {
		commit.End(recorder.Always(outcome))
		delete(p.unanswered, offset)
		if outcome != schema.Failed {
			p.standing = max(p.standing, offset)
		}
	}
}

// revoke does not release yet, because the client commits after the revoke callback.
func (c *commits) revoke(partitions []kafka.TopicPartition, lost bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range partitions {
		p := c.of(partitionOf(at))
		p.revoked = true
		if lost {
			p.stored = 0
		}
	}
}

// releaseRevoked is for the next assignment, which waits for that commit's answer.
func (c *commits) releaseRevoked() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at, p := range c.partitions {
		if p.revoked {
			for offset := range p.unanswered {
				c.end(at, offset, schema.Unknown)
			}
			c.recorder.Release(at)
			*p = progress{ever: p.ever, unanswered: p.unanswered}
		}
	}
}

// endStored is for a commit of the stored offsets whose answer does not name them.
func (c *commits) endStored(outcome schema.Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at, p := range c.partitions {
		c.end(at, p.stored, outcome)
	}
}

func outcomeOf(err error) schema.Outcome {
	if failure, ok := errors.AsType[kafka.Error](err); ok {
		switch failure.Code() {
		case kafka.ErrTimedOut, kafka.ErrRequestTimedOut, kafka.ErrTransport, kafka.ErrDestroy:
			return schema.Unknown
		}
	}
	return recorder.OutcomeOf(err)
}
