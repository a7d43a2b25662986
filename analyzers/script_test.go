package analyzers

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

var (
	testStream = schema.Stream{Cluster: schema.DefaultCluster, Group: "billing", Topic: "orders"}
	scriptTime = time.Date(2026, 12, 23, 12, 0, 0, 0, time.UTC)
)

// script builds a history from steps such as "a poll 0-9; a commit 10; a ok 0-4", a millisecond apart.
//
// A step is an instance, then poll, dropped, an outcome or "stock" with offsets,
// commit with an offset and maybe an outcome, release with a position, close, or
// hole for a span that never arrives. An instance named in capitals has no
// sequence. "wait 5m" passes time, and "a clock 50s" sets a clock ahead. The
// watcher reads the log with "log 5-8", "empty 5", "aborted 5-8" and "marker 5".
// An attempt can add key=K, op=ID, from=OFFSET for an origin, to=TOPIC@OFFSET for a copy, forwarding and doubt.
// A journal ends an instance with "running", with offsets or none, and "killed".
// Any step can add on=TOPIC and as=GROUP.
type script struct {
	batches []schema.Batch
	now     time.Time
	ahead   map[string]time.Duration
	seqs    map[string]uint64
	spans   uint64
	sample  schema.Sample
}

func play(steps string) *script {
	s := &script{now: scriptTime, ahead: map[string]time.Duration{}, seqs: map[string]uint64{}}
	s.sample = schema.Sample{Stream: testStream, Members: schema.Subscribed, Settings: &schema.TopicSettings{Retention: -1, RetentionBytes: -1}}
	return s.then(steps)
}

func (s *script) then(steps string) *script {
	for step := range strings.SplitSeq(steps, ";") {
		if words := strings.Fields(step); len(words) > 0 {
			s.now = s.now.Add(time.Millisecond)
			s.step(words)
		}
	}
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func offsets(text string) schema.Range {
	first, last, many := strings.Cut(text, "-")
	if !many {
		last = first
	}
	return schema.Range{Start: must(strconv.ParseUint(first, 10, 64)), End: must(strconv.ParseUint(last, 10, 64)) + 1}
}

func (s *script) step(words []string) {
	who, verb, at := words[0], words[1], s.now.Add(s.ahead[words[0]]).UnixNano()
	e := schema.Event{Began: at, Ended: at + 1000}
	if op, found := map[string]schema.Op{"log": schema.OpLogged, "aborted": schema.OpAborted, "marker": schema.OpVerified, "empty": schema.OpEmpty}[who]; found {
		e.Range, e.Op = offsets(verb), op
		verified := e
		verified.Op = schema.OpVerified
		s.batches = append(s.batches, schema.Batch{Chunks: []schema.Chunk{{Stream: testStream, Instance: schema.Watcher, Events: []schema.Event{verified, e}, Imported: true}}})
		return
	}
	if who == "wait" {
		s.now = s.now.Add(must(time.ParseDuration(verb)))
		return
	}
	if verb == "clock" {
		s.ahead[who] = must(time.ParseDuration(words[2]))
		return
	}
	instance := schema.Instance{Name: who}
	presence := schema.Presence{Instance: instance, Closed: verb == "close", Killed: verb == "killed"}
	if who != strings.ToUpper(who) {
		s.seqs[who]++
		e.Seq = s.seqs[who]
		presence.Runs = []schema.SeqRun{{Seqs: schema.Range{Start: e.Seq, End: e.Seq + 1}, Period: schema.Period{From: e.Began, Until: e.Ended}}}
	}
	s.spans++
	binary.BigEndian.PutUint64(e.SpanID[:], s.spans)
	if len(words) > 2 {
		e.Range = offsets(words[2])
	}
	switch verb {
	case "hole":
		return
	case "close", "killed":
	case "running":
		if presence.Running = []schema.Running{{}}; len(words) > 2 {
			presence.Running[0] = schema.Running{Topic: testStream.Topic, Offsets: schema.SetOf(e.Range)}
		}
	case "poll":
		e.Op = schema.OpPoll
	case "dropped":
		e.Op = schema.OpDropped
	case "release":
		e.Op, e.End = schema.OpRelease, e.Start
	case "commit":
		if e.Op, e.End = schema.OpCommit, e.Start; len(words) > 3 {
			e.Outcome, _ = schema.ParseOutcome(words[3])
		}
	case "stock":
		// A stock span ends after the next step, which it encloses.
		e.Op, e.Flags, e.Ended = schema.OpProcess, schema.Stock, at+int64(1500*time.Microsecond)
		if slices.Contains(words, "failed") {
			e.Outcome = schema.Failed
		} else if slices.Contains(words, "opaque") {
			e.Flags |= schema.HidesFailure
		}
	default:
		var known bool
		if e.Outcome, known = schema.ParseOutcome(verb); !known {
			panic("unknown step " + verb)
		}
		e.Op = schema.OpProcess
	}
	batch := schema.Batch{Presence: []schema.Presence{presence}}
	add := func(on, peer schema.Stream, e schema.Event) {
		batch.Chunks = append(batch.Chunks, schema.Chunk{Stream: on, Peer: peer, Instance: instance, Events: []schema.Event{e}, Imported: true})
	}
	own, origin, copied := testStream, schema.Record{}, schema.Record{}
	for _, word := range words {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "key":
			e.Key = schema.KeyHash([]byte(value))
		case "op":
			e.Operation = schema.OperationHash([]byte(value))
		case "on":
			own.Topic = value
		case "as":
			own.Group = value
		case "from":
			origin = schema.Record{Stream: testStream, Offset: offsets(value).Start}
		case "to":
			topic, offset, _ := strings.Cut(value, "@")
			copied = schema.Record{Stream: own, Offset: offsets(offset).Start}
			copied.Topic = topic
		case "forwarding":
			e.Flags |= schema.Forwarding
		case "doubt":
			e.Flags |= schema.InDoubt
		}
	}
	if e.Op != 0 {
		schema.Link(&e, own, origin, copied, add)
		add(own, schema.Stream{}, e)
	}
	s.batches = append(s.batches, batch)
}

// broker adds a sample. What change leaves alone stays as it was in the last one.
func (s *script) broker(committed, start, end uint64, changes ...func(*schema.Sample)) *script {
	s.now = s.now.Add(time.Millisecond)
	next := s.sample
	next.At, next.Committed, next.LogStart, next.LogEnd, next.LastStable = s.now.UnixNano(), committed, start, end, end
	next.Gone, next.Reset, next.Commits, next.Fresh, next.Added, next.Probed = "", nil, nil, false, false, false
	if committed != s.sample.Committed || s.sample.WaitingSince == 0 {
		next.WaitingSince = next.At
	}
	for _, change := range changes {
		change(&next)
	}
	s.sample, s.batches = next, append(s.batches, schema.Batch{Samples: []schema.Sample{next}})
	return s
}

func (s *script) whole() (whole schema.Batch) {
	for _, batch := range s.batches {
		whole.Add(batch)
	}
	whole.WatchReports = append(whole.WatchReports, schema.WatchReport{Cluster: testStream.Cluster, At: s.now.UnixNano(), OffsetsRetention: 7 * 24 * time.Hour})
	return whole
}

// brief lists the findings that stand, as "kind offsets severity confidence cause", with any state but open.
func brief(findings []schema.Finding) []string {
	var lines []string
	for _, f := range findings {
		if f.State == schema.Open || f.State == schema.Recovered {
			line := fmt.Sprint(f.Kind, " ", f.Ranges, " ", f.Severity, " ", f.Confidence, " ", f.Cause)
			lines = append(lines, strings.TrimSuffix(line+" "+string(f.State), " open"))
		}
	}
	slices.Sort(lines)
	return lines
}

// expect judges the script at once, and then a step at a time with a restart after each.
func (s *script) expect(t *testing.T, config Config, want ...string) *service {
	t.Helper()
	slices.Sort(want)
	findings := Check(config, s.whole()).Findings()
	if got := brief(findings); !slices.Equal(got, want) {
		t.Errorf("at once:\n got %q\nwant %q", got, want)
	}
	for _, f := range findings {
		if text := f.Summary + f.Advice; f.Advice == "" || strings.Contains(text, "%!") || strings.Contains(text, "  ") || strings.Contains(text, " .") {
			t.Errorf("badly worded: %q, %q", f.Summary, f.Advice)
		}
	}
	live := newService(t, config)
	live.receive(schema.Batch{WatchReports: s.whole().WatchReports})
	for _, batch := range s.batches {
		live.receive(batch)
		live.pass(time.Millisecond)
		live.checkpoint()
		live.crash()
	}
	live.pass(max(s.now.Sub(live.now), 0))
	live.pass(2 * config.Grace)
	if got := brief(live.all()); !slices.Equal(got, want) {
		t.Errorf("a step at a time:\n got %q\nwant %q", got, want)
	}
	return live
}
