package analyzers

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// written is the timestamp of the records whose age a script gives.
var written = scriptTime.Add(-6 * 24 * time.Hour)

var logReads = map[string]schema.Op{"log": schema.OpLogged, "aborted": schema.OpAborted, "marker": schema.OpVerified, "empty": schema.OpEmpty}

func (s *script) readLog(op schema.Op, records schema.Range, e schema.Event) {
	e.Range, e.Op = records, op
	verified := e
	verified.Op = schema.OpVerified
	s.batches = append(s.batches, schema.Batch{Chunks: []schema.Chunk{{Stream: testStream, Instance: schema.Watcher, Events: []schema.Event{verified, e}, Imported: true}}})
}

// broker adds a sample. A state that its options leave alone stays as it was in the last one.
func (s *script) broker(words []string) {
	next := s.sample
	next.At, next.Committed, next.LogStart, next.LogEnd, next.LastStable = s.now.UnixNano(), number(words[0]), number(words[1]), number(words[2]), number(words[2])
	next.Gone, next.Reset, next.Commits, next.Fresh, next.Added, next.Probed = "", nil, nil, false, false, false
	if next.Committed != s.sample.Committed || s.sample.WaitingSince == 0 {
		next.WaitingSince = next.At
	}
	for _, option := range words[3:] {
		name, value, _ := strings.Cut(option, "=")
		setOnSample(&next, name, strings.Split(value, ","))
	}
	s.sample, s.batches = next, append(s.batches, schema.Batch{Samples: []schema.Sample{next}})
}

func setOnSample(s *schema.Sample, name string, values []string) {
	switch value := values[0]; name {
	case "probed":
		s.Probed, s.NextRecord = true, number(value)
	case "stable":
		s.LastStable = number(value)
	case "members":
		s.Members = schema.Members(value)
	case "gone":
		s.Gone = schema.Gone(value)
	case "added":
		s.Fresh, s.Added = true, true
	case "operator":
		s.Members, s.Commits = schema.NoMembers, []schema.StoredCommit{{At: s.At, Offset: s.Committed, Memberless: true}}
	case "commits":
		for _, commit := range values {
			offset, memberless := strings.CutSuffix(commit, "!")
			s.Commits = append(s.Commits, schema.StoredCommit{At: s.At, Offset: number(offset), Memberless: memberless})
		}
	case "reset":
		s.Reset = &schema.LogReset{At: scriptTime.Add(duration(value)).UnixNano(), From: number(values[1]), OldEnd: number(values[2]), Truncated: values[1] != "0"}
	case "retention":
		s.Settings = &schema.TopicSettings{Retention: duration(value), RetentionBytes: -1}
	case "bytes":
		s.Settings = &schema.TopicSettings{Retention: -1, RetentionBytes: int64(number(value))}
	case "compacted":
		s.Settings = &schema.TopicSettings{Retention: -1, RetentionBytes: -1, Compacted: true, CompactionLag: duration(value)}
	case "unreadable":
		s.Settings, s.OffsetsExpireAt = nil, -1
	case "age":
		s.Ages = append(slices.Clone(s.Ages), schema.AgeBoundary{Age: duration(value), PastBelow: number(values[1]), NearBelow: number(values[2])})
		s.OldestAt = written.UnixNano()
	case "rates":
		s.Rated, s.AppendRate, s.CommitRate, s.LogBytes = true, must.Get(strconv.ParseFloat(value, 64)), must.Get(strconv.ParseFloat(values[1], 64)), 9000
	case "expire":
		s.OffsetsExpireAt = scriptTime.Add(duration(value)).UnixNano()
	case "copies":
		settings := &schema.TopicSettings{Retention: duration(values[2]), RetentionBytes: -1, Compacted: slices.Contains(values, "compacted")}
		s.Copies = []schema.CopyLog{{Place: schema.Place{Topic: value}, LogStart: number(values[1]), Deleted: slices.Contains(values, "deleted"), Settings: settings}}
	default:
		panic("unknown option of a sample: " + name)
	}
}
