package analyzers

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

var (
	testStream = schema.Stream{Cluster: schema.DefaultCluster, Group: "billing", Topic: "orders"}
	testConfig = Config{Skew: time.Minute, Grace: time.Minute, StallAfter: 5 * time.Minute}
	scriptTime = time.Date(2026, 12, 23, 12, 0, 0, 0, time.UTC)
)

// script builds a history from steps such as "a poll 0-9; a commit 10; a ok 0-4". testdata/README.md has the language.
type script struct {
	config  Config
	batches []schema.Batch
	now     time.Time
	ahead   map[string]time.Duration
	seqs    map[string]uint64
	spans   uint64
	sample  schema.Sample
}

func play(steps string) *script {
	s := &script{config: testConfig, now: scriptTime, ahead: map[string]time.Duration{}, seqs: map[string]uint64{}}
	s.sample = schema.Sample{Stream: testStream, Members: schema.Subscribed, Settings: &schema.TopicSettings{Retention: -1, RetentionBytes: -1}}
	return s.then(steps)
}

func (s *script) then(steps string) *script {
	for step := range strings.SplitSeq(steps, ";") {
		words := strings.Fields(step)
		switch {
		case len(words) == 0:
		case words[0] == "policy":
			s.declare(words[1:])
		case strings.HasSuffix(words[0], "x"):
			s.then(strings.Repeat(strings.ReplaceAll(strings.Join(words[1:], " "), ", ", ";")+";", int(number(strings.TrimSuffix(words[0], "x")))))
		default:
			s.now = s.now.Add(time.Millisecond)
			s.step(words)
		}
	}
	return s
}

// next returns the batches of some more steps.
func (s *script) next(steps string) []schema.Batch {
	had := len(s.batches)
	return s.then(steps).batches[had:]
}

func (s *script) whole() schema.Batch {
	whole := merged(s.batches)
	whole.WatchReports = []schema.WatchReport{{Cluster: testStream.Cluster, At: s.now.UnixNano(), OffsetsRetention: 7 * 24 * time.Hour}}
	return whole
}

func merged(batches []schema.Batch) (all schema.Batch) {
	for _, batch := range batches {
		all.Add(batch)
	}
	return all
}

func number(text string) uint64          { return must.Get(strconv.ParseUint(text, 10, 64)) }
func duration(text string) time.Duration { return must.Get(time.ParseDuration(text)) }

func offsets(text string) schema.Range {
	first, last, many := strings.Cut(text, "-")
	if !many {
		last = first
	}
	return schema.Range{Start: number(first), End: number(last) + 1}
}

func (s *script) step(words []string) {
	at := s.now.Add(s.ahead[words[0]]).UnixNano()
	e := schema.Event{Began: at, Ended: at + 1000}
	switch who, verb := words[0], words[1]; {
	case who == "wait":
		s.now = s.now.Add(duration(verb))
	case who == "broker":
		s.broker(words[1:])
	case who == "stamp":
		s.batches = append(s.batches, schema.Batch{Stamps: []schema.Stamp{{Stream: testStream, At: at, Offset: number(verb), Appended: written.UnixNano()}}})
	case logReads[who] != 0:
		s.readLog(logReads[who], offsets(verb), e)
	case verb == "clock":
		s.ahead[who] = duration(words[2])
	case verb == "send":
		send := schema.Send{Trace: schema.TraceKey([16]byte{byte(number(append(words, "0")[2]))}), Began: at}
		s.batches = append(s.batches, schema.Batch{Presence: []schema.Presence{{Instance: schema.Instance{Name: who}, Sends: []schema.Send{send}}}})
	default:
		s.span(who, verb, words[2:], e)
	}
}

func (s *script) span(who, verb string, words []string, e schema.Event) {
	presence := schema.Presence{Instance: schema.Instance{Name: who}, Closed: verb == "close", Killed: verb == "killed"}
	if who != strings.ToUpper(who) {
		s.seqs[who]++
		e.Seq = s.seqs[who]
		presence.Runs = []schema.SeqRun{{Seqs: schema.Range{Start: e.Seq, End: e.Seq + 1}, Period: schema.Period{From: e.Began, Until: e.Ended}}}
	}
	s.spans++
	binary.BigEndian.PutUint64(e.SpanID[:], s.spans)
	if len(words) > 0 {
		e.Range = offsets(words[0])
	}
	switch verb {
	case "gap":
		return
	case "close", "killed":
	case "running":
		presence.Running = []schema.Running{{}}
		if len(words) > 0 {
			presence.Running[0] = schema.Running{Topic: testStream.Topic, Offsets: schema.SetOf(e.Range)}
		}
	case "poll":
		e.Op = schema.OpPoll
	case "dropped":
		e.Op = schema.OpDropped
	case "release":
		e.Op, e.End = schema.OpRelease, e.Start
	case "commit":
		e.Op, e.End = schema.OpCommit, e.Start
		if len(words) > 1 && !strings.Contains(words[1], "=") {
			e.Outcome = outcome(words[1])
		}
	case "stock":
		e.Op, e.Flags, e.Ended = schema.OpProcess, schema.Stock, e.Began+int64(1500*time.Microsecond)
		if slices.Contains(words, "failed") {
			e.Outcome = schema.Failed
		}
	default:
		e.Op, e.Outcome = schema.OpProcess, outcome(verb)
	}
	s.batches = append(s.batches, schema.Batch{Presence: []schema.Presence{presence}, Chunks: chunksOf(presence.Instance, e, words)})
}

func outcome(word string) schema.Outcome {
	o, known := schema.ParseOutcome(word)
	if !known {
		panic("unknown word " + word)
	}
	return o
}

// chunksOf applies a span's options, and files its event under each stream that it concerns.
func chunksOf(by schema.Instance, e schema.Event, options []string) (chunks []schema.Chunk) {
	own, origin, copied := testStream, schema.Record{}, schema.Record{}
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "key":
			e.Key = schema.KeyHash([]byte(value))
		case "op":
			e.Operation = schema.OperationHash([]byte(value))
		case "on":
			own.Topic = value
		case "as":
			own.Group = value
		case "from":
			origin = schema.Record{Stream: testStream, Offset: number(value)}
		case "to":
			topic, offset, _ := strings.Cut(value, "@")
			copied = schema.Record{Stream: own, Offset: number(offset)}
			copied.Topic = topic
		default:
			e.Flags |= map[string]schema.Flags{"forwarding": schema.Forwarding, "doubt": schema.InDoubt, "opaque": schema.HidesFailure}[name]
		}
	}
	add := func(on, peer schema.Stream, e schema.Event) {
		chunks = append(chunks, schema.Chunk{Stream: on, Peer: peer, Instance: by, Events: []schema.Event{e}, Imported: true})
	}
	if e.Op != 0 {
		schema.Link(&e, own, origin, copied, add)
		add(own, schema.Stream{}, e)
	}
	return chunks
}

func (s *script) declare(options []string) {
	var p schema.Policy
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "at-most-once":
			p.AtMostOnce = true
		case "idempotent-sink":
			p.IdempotentSink = true
		case "dead-letter-topic":
			p.DeadLetterTopic = value
		case "reset":
			p.ResetPolicy = value
		case "replay":
			p.Replays = append(p.Replays, schema.Replay{Offsets: offsets(value)})
		case "past-replay":
			p.Replays = append(p.Replays, schema.Replay{Offsets: offsets(value), Until: scriptTime})
		case "retry-budget":
			p.RetryBudget = int(number(value))
		case "retry-deadline":
			p.RetryDeadline = duration(value)
		case "source-history":
			p.SourceHistory = duration(value)
		case "sink-memory":
			p.SinkMemory = duration(value)
		case "grace":
			p.Grace = duration(value)
		case "skew":
			s.config.Skew = duration(value)
		default:
			panic("unknown policy " + name)
		}
	}
	s.config.Policy = func(schema.Stream) schema.Policy { return p }
}
