package broker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// maxCommits bounds a sample's commits. Those that are left out can hide a fall, but never make one.
	maxCommits = 256
	maxMarks   = 256
	// A stream without a commit is remembered this long, in case its topic is created anew.
	keepGone = 7 * 24 * time.Hour
)

// stream is what the watcher remembers of one group's commit on one partition.
type stream struct {
	key   schema.Stream
	group *group
	// last is the latest sample that was sent, and topicID the latest that one named.
	last    schema.Sample
	topicID string

	exists    bool
	committed uint64
	// committedAt is when it was last written, changed or not, or 0 if unknown.
	committedAt int64
	// since is when the watcher first knew of the stream.
	since int64
	// fedAt is the last pass in which the commit feed named it, and position where.
	fedAt    int
	position int64
	// missing says that its coordinator did not report it.
	missing bool

	// What the next sample has to tell.
	fresh   bool
	commits []schema.StoredCommit
	ended   *ending
	reset   *schema.LogReset

	// still says that the last pass found the same commit.
	still        bool
	waitingSince int64
	// beyond is the commit that the last pass found past the log end, or 0.
	beyond uint64
	rate   meter
	// marks are the offsets whose stamps were asked for, in order.
	marks []uint64
	// places are where its copies wait, in order.
	places []schema.Place
}

// ending is the removal of a commit.
type ending struct {
	at      int64
	expired bool
	// commits are those before it that no sample has told.
	commits []schema.StoredCommit
}

// stream starts to remember a stream if need be.
func (w *Watcher) stream(group string, p partition) *stream {
	key := schema.Stream{Cluster: w.cfg.Name, Group: group, Topic: p.topic, Partition: p.index}
	if w.streams[key] == nil {
		g, now := w.group(group), w.now().UnixNano()
		w.streams[key] = &stream{key: key, group: g, since: now, fresh: g.blankAt != 0}
		g.consuming[p.topic] = cmp.Or(g.consuming[p.topic], now)
		w.topic(p.topic)
		if w.logs[p] == nil {
			w.logs[p] = &partitionLog{}
		}
	}
	return w.streams[key]
}

func (s *stream) sampled() bool { return s.last.At != 0 }

// commit takes the next commit in the broker's order.
func (s *stream) commit(c schema.StoredCommit) {
	if s.exists && c.Offset == s.committed {
		return
	}
	if !s.exists || c.Offset < s.committed {
		s.rate = meter{}
	}
	s.exists, s.committed, s.still, s.waitingSince = true, c.Offset, false, 0

	n := len(s.commits)
	if n > 0 {
		c.At = max(c.At, s.commits[n-1].At)
	} else if told := s.last.Commits; len(told) > 0 {
		c.At = max(c.At, told[len(told)-1].At)
	}
	rising := func(a, b schema.StoredCommit) bool { return a.Offset < b.Offset && a.Memberless == b.Memberless }
	if n == maxCommits || n >= 2 && rising(s.commits[n-2], s.commits[n-1]) && rising(s.commits[n-1], c) {
		s.commits = s.commits[:n-1]
	}
	s.commits = append(s.commits, c)
}

// drop takes the removal of the commit.
func (w *Watcher) drop(s *stream, at int64) {
	if s.exists && s.ended == nil && s.sampled() && s.last.Gone == "" {
		s.ended = &ending{at, w.expired(s, at), s.commits}
	}
	s.exists, s.commits, s.still, s.waitingSince, s.beyond = false, nil, false, 0, 0
}

// mark keeps the lowest offsets, which age first.
func (s *stream) mark(offset uint64) {
	if i, found := slices.BinarySearch(s.marks, offset); !found {
		s.marks = slices.Insert(s.marks, i, offset)
		s.marks = s.marks[:min(len(s.marks), maxMarks)]
	}
}

// forget drops the streams that have nothing more to tell, and what only they needed.
func (w *Watcher) forget(at int64) {
	before := len(w.streams)
	maps.DeleteFunc(w.streams, func(_ schema.Stream, s *stream) bool {
		return !s.exists && s.ended == nil && len(s.places) == 0 && !w.feedKnows(s) && time.Duration(at-s.last.At) >= keepGone
	})
	if len(w.streams) < before {
		w.forgetLogs()
	}
}

// forgetLogs drops the logs and topics that no stream reads or has copies in.
func (w *Watcher) forgetLogs() {
	logs, topics := map[partition]*partitionLog{}, map[string]*topic{}
	for key := range w.streams {
		logs[partitionOf(key)], topics[key.Topic] = w.logs[partitionOf(key)], w.topics[key.Topic]
	}
	for place := range w.copies {
		topics[place.Topic] = w.topics[place.Topic]
	}
	w.logs, w.topics = logs, topics
}
