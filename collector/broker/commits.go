package broker

import (
	"context"

	"github.com/commitaudit/commitaudit/schema"
)

// transaction names the open transaction of one producer in one partition of the offsets topic.
type transaction struct {
	offsetsPartition int32
	producer         int64
}

type pendingCommit struct {
	entry
	memberless bool
}

// readCommits brings every stream's commit up to date, and returns the groups that it read.
//
// The coordinators are polled first, and the commit feed then catches up. So wherever
// the commit feed has news of a stream, it is at least as recent, and the poll is ignored.
func (w *Watcher) readCommits(ctx context.Context) map[string]polled {
	started := w.feed.start(ctx, len(w.streams) == 0)
	began := w.now().UnixNano()
	polls, listedAll := w.readGroups(ctx)
	if started {
		for _, g := range w.groups {
			g.seed(&g.membership)
		}
	}
	following := w.feed.running()
	w.feed.catchUp(ctx, w.take)
	if following && !w.feed.running() {
		// The commit feed broke off, perhaps ahead of the poll.
		clear(w.open)
		polls, listedAll = w.readGroups(ctx)
	}

	at := w.now().UnixNano()
	for key, s := range w.streams {
		s.missing = polls[key.Group].whole && !w.feedKnows(s)
	}
	for name, poll := range polls {
		g := w.group(name)
		w.takePoll(name, poll, at)
		g.mend(&g.membership)
		if poll.whole {
			g.blankAt = began
		}
	}
	if listedAll {
		w.listedAt = began
	}
	return polls
}

// feedKnows allows a pass for a coordinator to show what it has written.
func (w *Watcher) feedKnows(s *stream) bool {
	return w.feed.running() && s.fedAt > 0 && s.fedAt >= w.passes-1
}

func (w *Watcher) takePoll(name string, poll polled, at int64) {
	g := w.group(name)
	for _, t := range poll.topics {
		if !w.cfg.Watches(name, t.Topic) {
			continue
		}
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 || p.Offset < 0 {
				continue
			}
			s, offset := w.stream(name, partition{t.Topic, p.Partition}), uint64(p.Offset)
			s.missing = false
			switch {
			case w.feedKnows(s), s.exists && s.committed == offset:
			case !s.exists && !s.fresh && !s.sampled():
				// The commit is older than the watch.
				s.exists, s.committed = true, offset
			default:
				s.commit(schema.StoredCommit{At: at, Offset: offset, Memberless: g.occupied < w.passes-1})
				// Kafka's clocks may have started right after the last look, and a member may have come and gone.
				s.committedAt, g.emptySince = g.blankAt, max(g.emptySince, g.blankAt)
			}
		}
	}
}

// take applies one entry of the offsets topic.
func (w *Watcher) take(e entry) {
	at, id := w.feed.clock.when(e), transaction{e.offsetsPartition, e.producer}
	switch e.kind {
	case classicMembers, oneMember:
		g := w.group(e.group)
		g.apply(e)
		if len(g.members) == 0 {
			g.emptySince = at
		}
	case offsetCommit:
		if !w.cfg.Watches(e.group, e.partition.topic) {
			return
		}
		commit := pendingCommit{e, len(w.group(e.group).members) == 0}
		if e.transactional {
			w.open[id] = append(w.open[id], commit)
		} else {
			w.store(commit, at)
		}
	case transactionEnd:
		if !e.removed {
			for _, commit := range w.open[id] {
				w.store(commit, at)
			}
		}
		delete(w.open, id)
	}
}

func (w *Watcher) store(c pendingCommit, at int64) {
	s := w.stream(c.group, c.partition)
	// A transaction's commit loses to one that was written while it was open.
	if c.transactional && c.position < s.position {
		return
	}
	s.fedAt, s.position = w.passes, c.position
	if c.removed {
		w.drop(s, at)
		return
	}
	s.commit(schema.StoredCommit{At: at, Offset: c.offset, Memberless: c.memberless})
	s.committedAt = w.feed.clock.when(c.entry)
}
