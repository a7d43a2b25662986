package tap

import (
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// transaction is what the wire has shown of the client's open transaction. A
// client resends EndTxn until it is answered, and all those requests are one commit.
type transaction struct {
	mu      sync.Mutex
	offsets map[recorder.Partition]int64
	commit  *recorder.Commit // from the first EndTxn on
	// unrefused counts the requests to commit that may have landed. A refusal of a
	// later one says nothing of them: a successor fences this producer either way.
	unrefused int
}

func (t *Tap) addOffsets(request *kmsg.TxnOffsetCommitRequest) {
	offsets := map[recorder.Partition]int64{}
	for _, topic := range request.Topics {
		if name := t.topicName(topic.Topic, topic.TopicID); name != "" {
			for _, p := range topic.Partitions {
				offsets[recorder.Partition{Topic: name, ID: p.Partition}] = p.Offset
			}
		}
	}
	t.txn.mu.Lock()
	defer t.txn.mu.Unlock()
	if t.txn.offsets == nil {
		t.txn.offsets = offsets
	} else {
		maps.Copy(t.txn.offsets, offsets)
	}
}

func (t *Tap) sendingEnd(request *kmsg.EndTxnRequest) {
	t.txn.mu.Lock()
	defer t.txn.mu.Unlock()
	if t.txn.commit == nil {
		t.txn.commit = t.Recorder.StartCommit(t.txn.offsets)
	}
	if request.Commit {
		t.txn.unrefused++
	}
}

func (t *Tap) commitAnswered(response *kmsg.EndTxnResponse) {
	// After a retriable or an unknown error, the coordinator's log may still hold the commit.
	answer := kerr.TypedErrorForCode(response.ErrorCode)
	if answer == nil || answer.Retriable || answer == kerr.UnknownServerError {
		return
	}
	t.txn.mu.Lock()
	defer t.txn.mu.Unlock()
	t.txn.unrefused = max(t.txn.unrefused-1, 0)
}

// TransactionFate is the outcome of a transaction that the client could not end:
// Unknown if a request to commit it may have landed, and otherwise RolledBack.
// While no EndTxn has been sent it is not final, since the client may yet commit.
func (t *Tap) TransactionFate() (outcome schema.Outcome, final bool) {
	t.txn.mu.Lock()
	defer t.txn.mu.Unlock()
	if t.txn.unrefused > 0 {
		return schema.Unknown, true
	}
	return schema.RolledBack, t.txn.commit != nil
}

// EndTransaction gives the transaction's attempts, and then its offsets, this outcome.
func (t *Tap) EndTransaction(outcome schema.Outcome) {
	t.txn.mu.Lock()
	defer t.txn.mu.Unlock()
	t.Recorder.EndTransaction(outcome)
	if t.txn.commit != nil {
		t.txn.commit.End(recorder.Always(outcome))
	}
	t.txn.offsets, t.txn.commit, t.txn.unrefused = nil, nil, 0
}
