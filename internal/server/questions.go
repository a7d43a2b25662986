package server

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/internal/wait"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// questionsInterval is the least time between two postings, and the time between two looks at them.
	questionsInterval = time.Second
	// askingSilence is how long without a pass shows that the analysis may have moved to another process.
	askingSilence   = 5 * time.Second
	questionTimeout = 10 * time.Second
)

// questions carries the analysis's questions to the watchers: directly within a process, and otherwise through the store.
type questions struct {
	mu sync.Mutex
	// watchers holds those that run in this process, by cluster.
	watchers map[string]*broker.Watcher
	askedAt  time.Time

	// The rest belongs to the analysis. The store is known to hold posted while current is set.
	posted   []schema.Question
	postedAt time.Time
	current  bool
	trouble  lastWarning
}

func about(cluster string, all []schema.Question) []schema.Question {
	return slices.DeleteFunc(slices.Clone(all), func(q schema.Question) bool { return q.Stream.Cluster != cluster })
}

func (sh *shard) ask(ctx context.Context, all []schema.Question) {
	q := &sh.questions
	q.mu.Lock()
	q.current, q.askedAt = q.current && time.Since(q.askedAt) < askingSilence, time.Now()
	for cluster, watcher := range q.watchers {
		watcher.Ask(about(cluster, all))
	}
	var rest []schema.Question
	for _, question := range all {
		if q.watchers[question.Stream.Cluster] == nil {
			rest = append(rest, question)
		}
	}
	q.mu.Unlock()

	slices.SortStableFunc(rest, func(a, b schema.Question) int { return a.Stream.Compare(b.Stream) })
	if time.Since(q.postedAt) < questionsInterval || (q.current && reflect.DeepEqual(rest, q.posted)) {
		return
	}
	posting, cancel := context.WithTimeout(ctx, questionTimeout)
	defer cancel()
	err := sh.db.PostQuestions(posting, rest)
	q.trouble.warn(ctx, sh.log, "cannot pass questions to the watchers", err)
	q.posted, q.postedAt, q.current = rest, time.Now(), err == nil
}

// listen keeps a watcher supplied with questions until ctx ends.
func (sh *shard) listen(ctx context.Context, cluster string, watcher *broker.Watcher) {
	q := &sh.questions
	q.mu.Lock()
	q.watchers[cluster] = watcher
	q.mu.Unlock()
	for delay := time.Duration(0); wait.For(ctx, delay); delay = questionsInterval {
		q.mu.Lock()
		analyzedHere := time.Since(q.askedAt) < askingSilence
		q.mu.Unlock()
		if analyzedHere {
			continue
		}
		// After an error the last questions stand, and the watcher reports the store's trouble itself.
		if posted, err := sh.db.Questions(ctx); err == nil {
			watcher.Ask(about(cluster, posted))
		}
	}
	q.mu.Lock()
	delete(q.watchers, cluster)
	q.mu.Unlock()
}
