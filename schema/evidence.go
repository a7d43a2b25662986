package schema

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Stream is one group's view of one partition: the unit that is judged.
type Stream struct {
	Cluster   string `json:"cluster"`
	Group     string `json:"group"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// Compare orders streams by cluster, group, topic and partition.
func (s Stream) Compare(other Stream) int {
	return cmp.Or(cmp.Compare(s.Cluster, other.Cluster), cmp.Compare(s.Group, other.Group),
		cmp.Compare(s.Topic, other.Topic), cmp.Compare(s.Partition, other.Partition))
}

// Instance is one consumer process, and so one clock.
type Instance struct {
	Service string `json:"service,omitempty"`
	Name    string `json:"name"`
	Host    string `json:"host,omitempty"`
	Run     string `json:"run,omitempty"`
}

// Watcher stands in as the instance of the events that the broker watcher makes.
var Watcher = Instance{Service: "commitaudit", Name: "broker", Run: "watcher"}

// Op is what an event did. The values are stored, so they never change.
type Op uint8

// The operations.
const (
	OpPoll    Op = 1
	OpProcess Op = 2
	OpCommit  Op = 3
	OpRelease Op = 4
	OpDropped Op = 5

	// The watcher's events say what it found on reading the log. They belong to
	// the instance Watcher, have no span ids, and are timed when it read them.

	// OpVerified names offsets that were read. Those that no OpLogged or OpAborted
	// event of the same chunk names hold no record: a marker, or nothing.
	OpVerified Op = 6
	// OpLogged names records that a read_committed consumer would be handed.
	OpLogged Op = 7
	// OpAborted names records of an aborted transaction.
	OpAborted Op = 8
	// OpEmpty names the logged records that have no value, which some emitters do not trace.
	OpEmpty Op = 9

	// The links repeat an attempt's instance, times, outcome, flags and span ids, without its number.
	// Each names one record, and another at PeerOffset in its chunk's Peer. Link makes them.

	// OpLinked, on the origin's stream, is an attempt at a copy of the record. The peer is that copy.
	OpLinked Op = 10
	// OpOrigin, on the copy's own stream, leads back. The peer is the origin.
	OpOrigin Op = 11
	// OpCopied, on the origin's stream, says that the attempt wrote a copy. The peer is the new copy.
	OpCopied Op = 12
)

// Links reports whether events of this operation tie a record to a peer.
func (o Op) Links() bool { return o >= OpLinked }

func (o Op) String() string {
	return [...]string{"", "poll", "process", "commit", "release", "dropped", "verified", "logged", "aborted", "empty", "linked", "origin", "copied"}[o]
}

// Outcome is how an attempt or a commit ended. The values are stored, so they never change.
type Outcome uint8

// The outcomes. An attempt has any but Unknown; a commit has OK, Failed, RolledBack or Unknown.
const (
	OK Outcome = iota
	Filtered
	DeadLettered
	Deferred
	Failed
	RolledBack
	Unknown
)

var outcomeNames = []string{"ok", "filtered", "dead_lettered", "deferred", "failed", "rolled_back", "unknown"}

func (o Outcome) String() string { return outcomeNames[o] }

// ParseOutcome reads a value of AttrOutcome.
func ParseOutcome(name string) (Outcome, bool) {
	i := slices.Index(outcomeNames, name)
	return Outcome(max(i, 0)), i >= 0
}

// Disposes reports whether an attempt with this outcome leaves nothing to do for its record.
func (o Outcome) Disposes() bool { return o <= Deferred }

// Flags say how much an event's span can prove. The values are stored, so they never change.
type Flags uint16

const (
	// Stock marks a process span without AttrOutcome. It may enclose its own commit.
	Stock Flags = 1 << iota
	// HidesFailure marks a stock span whose emitter never shows a failure or rollback.
	HidesFailure
	// EndsWithLoop marks a stock span that ends when the poll loop moves on, wherever the work went.
	EndsWithLoop
	// BootSampled marks a span that Spring Boot's sampler let through, and not OpenTelemetry's.
	BootSampled
	// Sampled marks a span whose trace state shows that its sampler drops some.
	Sampled
	// ReceiptOnly marks a poll whose emitter never traces processing.
	ReceiptOnly
	// Forwarding is AttrForwarding.
	Forwarding
	// InDoubt is AttrInDoubt.
	InDoubt
	// OfCopy marks an attempt whose record has an origin.
	OfCopy
)

// Event is one span's evidence about one run of offsets. A span that names
// several runs yields an event for each. A commit of N, or a release at
// position N, has the empty range [N, N).
type Event struct {
	Range
	// Began and Ended are Unix nanoseconds on the instance's clock.
	Began, Ended int64
	// Seq is AttrSeq, or 0 without one.
	Seq uint64
	// Key and Operation are an attempt's KeyHash and OperationHash, or 0. Only an event of one record has them.
	Key, Operation uint64
	// PeerOffset is set on a link.
	PeerOffset uint64
	TraceID    [16]byte
	SpanID     [8]byte
	Op         Op
	Outcome    Outcome
	Flags      Flags
}

// Covers reports whether e is a commit that counts: one that is not known to have failed.
func (e *Event) Covers() bool {
	return e.Op == OpCommit && (e.Outcome == OK || e.Outcome == Unknown)
}

// OpBit is the bit of e's operation. A commit that counts for nothing has bit 0, the watcher's events share one, and so do links.
func (e *Event) OpBit() uint8 {
	if e.Op == OpCommit && !e.Covers() {
		return 1
	}
	if e.Op.Links() {
		return 1 << 7
	}
	return 1 << min(e.Op, OpVerified)
}

// Chunk is some of one instance's events on one stream, in any order.
type Chunk struct {
	Stream   Stream
	Instance Instance
	// Peer is set on a chunk of links, which holds nothing else.
	Peer   Stream
	Events []Event
	// Arrived is when the store took the chunk, in Unix nanoseconds, or 0 before that.
	Arrived int64
	// Imported is set for evidence from a file, whose arrival says nothing of its clock.
	Imported bool
}

// Never and LongAgo are the moments after and before all others.
const (
	Never   int64 = math.MaxInt64
	LongAgo int64 = math.MinInt64
)

// Moment is the time at some Unix nanoseconds, and the zero time at 0.
func Moment(at int64) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return time.Unix(0, at).UTC()
}

// Period is a stretch of one instance's clock, in Unix nanoseconds.
type Period struct {
	From  int64 `json:"from"`
	Until int64 `json:"until"`
}

// Extend is the shortest period that holds p and other. The zero Period holds nothing.
func (p Period) Extend(other Period) Period {
	if p == (Period{}) {
		return other
	}
	return Period{min(p.From, other.From), max(p.Until, other.Until)}
}

// SeqRun says that the spans numbered Seqs all arrived. Its period runs from
// their earliest start to their latest end.
type SeqRun struct {
	Seqs Range `json:"seqs"`
	Period
}

// Presence is what some spans show about the completeness of an instance's evidence.
type Presence struct {
	Instance Instance `json:"instance"`
	Runs     []SeqRun `json:"runs,omitempty"`
	// Rejected holds the times of consumer spans that were too malformed to keep.
	Rejected []Period `json:"rejected,omitempty"`
	// Closed is set by an EventClose span.
	Closed bool `json:"closed,omitempty"`
	// Killed is set by an EventKilled span, and Running by EventRunning spans.
	Killed  bool      `json:"killed,omitempty"`
	Running []Running `json:"running,omitempty"`
	// Isolation and ResetPolicy are AttrIsolation and AttrResetPolicy.
	Isolation   string `json:"isolation,omitempty"`
	ResetPolicy string `json:"reset_policy,omitempty"`
	// Sends are messages that the instance produced, which may be dead letters of its failed stock attempts.
	Sends []Send `json:"sends,omitempty"`
	// ClockOffset is how far the instance's clock was measured to be ahead of the
	// store's. Only an export sets it, since a file has no times of arrival.
	ClockOffset *time.Duration `json:"clock_offset,omitempty"`
}

// Running is the records of one partition whose handlers a kill caught. The zero Running stands for any unfinished record.
type Running struct {
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition,omitempty"`
	Offsets   Ranges `json:"offsets,omitempty"`
}

// Send is a producer span that did not fail.
type Send struct {
	Trace ID    `json:"trace"`
	Began int64 `json:"began"`
}

// Batch is the evidence of one request, one file or one look at the broker.
type Batch struct {
	Chunks       []Chunk
	Presence     []Presence
	Samples      []Sample
	Stamps       []Stamp
	WatchReports []WatchReport `json:"Witnesses"` // Parked evidence is stored under this name.
	// Seals name streams whose history so far is whole, so that no verdict waits for more.
	Seals []Stream
}

// Empty reports whether b holds no evidence.
func (b *Batch) Empty() bool {
	return len(b.Chunks)+len(b.Presence)+len(b.Samples)+len(b.Stamps)+len(b.WatchReports)+len(b.Seals) == 0
}

// Add appends other's evidence to b.
func (b *Batch) Add(other Batch) {
	b.Chunks, b.Presence = append(b.Chunks, other.Chunks...), append(b.Presence, other.Presence...)
	b.Samples, b.Seals = append(b.Samples, other.Samples...), append(b.Seals, other.Seals...)
	b.Stamps, b.WatchReports = append(b.Stamps, other.Stamps...), append(b.WatchReports, other.WatchReports...)
}

// Streams is the set of streams that have chunks or samples.
func (b *Batch) Streams() map[Stream]bool {
	streams := map[Stream]bool{}
	for i := range b.Chunks {
		streams[b.Chunks[i].Stream] = true
	}
	for i := range b.Samples {
		streams[b.Samples[i].Stream] = true
	}
	return streams
}

// ByStream groups the chunks.
func (b *Batch) ByStream() map[Stream][]Chunk {
	chunks := map[Stream][]Chunk{}
	for _, chunk := range b.Chunks {
		chunks[chunk.Stream] = append(chunks[chunk.Stream], chunk)
	}
	return chunks
}
