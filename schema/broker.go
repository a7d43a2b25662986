package schema

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// The broker watcher's evidence. Every time is Unix nanoseconds on the watcher's
// clock, apart from the timestamps of records, and 0 where it is not known.

// Sample is what the broker said about a stream that has, or had, a committed
// offset. LogStart is read before Committed, and LogEnd after it, so that a
// moving consumer never appears outside the log.
type Sample struct {
	Stream Stream `json:"stream"`
	At     int64  `json:"at"`

	// Gone says why there is no committed offset any more. Of the other fields,
	// only Reset and those of the log are then set, and only while the topic exists.
	Gone Gone `json:"gone,omitempty"`
	// Fresh is set on a stream's first sample if the watcher had seen the group
	// without a commit there, or not at all. Added is set too if the partition
	// appeared while the group was consuming the topic.
	Fresh bool `json:"fresh,omitempty"`
	Added bool `json:"added,omitempty"`

	Committed uint64 `json:"committed"`
	// Commits holds the changes of the committed offset since the last sample, oldest
	// first and ending at Committed. Of a rising run with equal Memberless, only
	// the first and the last are sure to be there.
	Commits []StoredCommit `json:"commits,omitempty"`
	// Members is who is in the group, and Owner the member that has this partition.
	Members Members `json:"members,omitempty"`
	Owner   Member  `json:"owner,omitzero"`

	TopicID     string `json:"topic_id,omitempty"`
	LeaderEpoch int32  `json:"leader_epoch,omitempty"`
	LogStart    uint64 `json:"log_start"`
	LogEnd      uint64 `json:"log_end"`
	// LastStable is where read_committed consumers have to stop.
	LastStable uint64 `json:"last_stable"`
	// Reset is set on the first sample after the log reused its offsets.
	Reset *LogReset `json:"reset,omitempty"`

	// Probed is set once the watcher has read the log at Committed. NextRecord is
	// then the first offset from there that a consumer would be handed, or
	// LastStable if only transaction markers and aborted records follow.
	Probed     bool   `json:"probed,omitempty"`
	NextRecord uint64 `json:"next_record,omitempty"`
	// OldestAt is when the first record from Committed on was appended: its
	// timestamp if probed, and otherwise estimated from earlier log ends.
	OldestAt int64 `json:"oldest_at,omitempty"`
	// WaitingSince is the first pass from which on Committed has stood still
	// below LastStable. While a record waits, samples keep coming, ever more rarely.
	WaitingSince int64 `json:"waiting_since,omitempty"`
	// AppendRate and CommitRate are offsets a second over the last minutes. Rated is set once they are known.
	Rated      bool    `json:"rated,omitempty"`
	AppendRate float64 `json:"append_rate,omitempty"`
	CommitRate float64 `json:"commit_rate,omitempty"`

	// Settings is nil where the topic's configuration cannot be read.
	Settings *TopicSettings `json:"settings,omitempty"`
	// LogBytes is the leader's size on disk. It is read only under a size limit, and is 0 if unknown.
	LogBytes int64 `json:"log_bytes,omitempty"`
	// Ages holds a boundary for the topic's time retention, and for each other age that the watcher was asked to follow.
	Ages []AgeBoundary `json:"ages,omitempty"`
	// OffsetsExpireAt is when Kafka may drop Committed. It is 0 while members keep it alive, and -1 if the retention or its start is unknown.
	OffsetsExpireAt int64 `json:"offsets_expire_at,omitempty"`
	// Copies describes the partitions that the stream's Question lists. A change in one is worth a sample.
	Copies []CopyLog `json:"copies,omitempty"`
}

// Place is a partition of the stream's own cluster. Partition is AnyPartition where only the topic is known.
type Place struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// AnyPartition stands for a partition that no evidence names.
const AnyPartition = -1

// CopyLog is the log of a partition that holds dead letters or retry copies, whether or not any group reads it.
type CopyLog struct {
	Place
	// Deleted is set if the topic does not exist.
	Deleted bool `json:"deleted,omitempty"`
	// LogStart is 0 for AnyPartition.
	LogStart uint64 `json:"log_start"`
	// Settings is nil where the topic's configuration cannot be read.
	Settings *TopicSettings `json:"settings,omitempty"`
}

// Gone is why a committed offset no longer exists.
type Gone string

// The reasons.
const (
	// OffsetsExpired is for a commit that was at least as old as the broker's offsets retention allows.
	OffsetsExpired Gone = "expired"
	TopicDeleted   Gone = "topic_deleted"
	// OffsetsDeleted is for the rest: somebody deleted the group, or its offsets.
	OffsetsDeleted Gone = "deleted"
)

// Members is how a group's membership bears on one topic.
type Members string

// The memberships. It is empty where the group cannot be described.
const (
	// Subscribed is for a group with a member that subscribes to the topic, or that is rebalancing.
	Subscribed Members = "subscribed"
	// Retired is for a group with members, none of which subscribes to the topic.
	Retired Members = "retired"
	// NoMembers is for a group that has had members, and has none.
	NoMembers Members = "empty"
	// Manual is for a group that nobody has ever joined: its consumers assign partitions themselves.
	Manual Members = "manual"
)

// Member is one member of a group.
type Member struct {
	ClientID string `json:"client_id,omitempty"`
	Host     string `json:"host,omitempty"`
}

// StoredCommit is one commit, as the broker stored it.
type StoredCommit struct {
	At     int64  `json:"at"`
	Offset uint64 `json:"offset"`
	// Memberless is set if the group had no members at that moment. Without the
	// offsets topic it means: none at this pass, nor at the one before.
	Memberless bool `json:"memberless,omitempty"`
}

// LogReset says that the offsets from From on name other records than they did.
type LogReset struct {
	// At is the latest moment before which no consumer can have read the new records.
	At   int64  `json:"at"`
	From uint64 `json:"from"`
	// OldEnd is the last log end seen before it.
	OldEnd uint64 `json:"old_end"`
	// Truncated tells a log cut back after a leader change from a recreated topic.
	Truncated bool `json:"truncated,omitempty"`
}

// TopicSettings are the settings that remove records.
type TopicSettings struct {
	// Retention and RetentionBytes are negative where the topic deletes nothing by that measure.
	Retention      time.Duration `json:"retention"`
	RetentionBytes int64         `json:"retention_bytes"`
	Compacted      bool          `json:"compacted,omitempty"`
	// CompactionLag is how long a record is safe from compaction.
	CompactionLag time.Duration `json:"compaction_lag,omitempty"`
}

// AgeBoundary divides the log by the age of its records at the sample's time.
type AgeBoundary struct {
	Age time.Duration `json:"age"`
	// PastBelow ends the offsets that are Age old or older, and NearBelow those that will be within Horizon(Age).
	PastBelow uint64 `json:"past_below,omitempty"`
	NearBelow uint64 `json:"near_below,omitempty"`
}

// Horizon is how far ahead the end of a retention of this length is warned of.
func Horizon(retention time.Duration) time.Duration { return min(retention/4, 24*time.Hour) }

// Stamp is the timestamp of the first record at or after an offset.
type Stamp struct {
	Stream Stream `json:"stream"`
	Offset uint64 `json:"offset"`
	At     int64  `json:"at"`
	// Appended is 0 if the record has no timestamp, or has left the log.
	Appended int64 `json:"appended,omitempty"`
}

// WatchReport says how well a cluster is being watched. It comes when that changes, and otherwise once a minute.
type WatchReport struct {
	Cluster   string `json:"cluster"`
	ClusterID string `json:"cluster_id,omitempty"`
	At        int64  `json:"at"`
	// SeesEveryCommit is false where the offsets topic cannot be read, so that commits between two passes go unseen.
	SeesEveryCommit bool `json:"tailing"`
	// BrokerAhead is how far the brokers' clock was measured to be ahead of the watcher's.
	BrokerAhead time.Duration `json:"broker_ahead,omitempty"`
	// OffsetsRetention is offsets.retention.minutes, or 0 if unknown.
	OffsetsRetention time.Duration `json:"offsets_retention,omitempty"`
	// Problems says what the last pass could not read, naming any missing ACL.
	Problems []string `json:"problems,omitempty"`
}

// SortedWatchReports lists watch reports by the name of their cluster.
func SortedWatchReports(reports iter.Seq[WatchReport]) []WatchReport {
	return slices.SortedFunc(reports, func(a, b WatchReport) int { return cmp.Compare(a.Cluster, b.Cluster) })
}

// Question is what the analysis would like the watcher to read in one stream's log.
type Question struct {
	Stream Stream
	// Holes are covered offsets that no span names. The answer is a chunk of OpVerified, OpLogged and OpAborted events.
	Holes Ranges
	// Stamps are offsets whose Stamp is wanted.
	Stamps []uint64
	// Copies are the partitions in which records of the stream wait. The answer is in its samples, for as long as it is asked.
	Copies []Place
}
