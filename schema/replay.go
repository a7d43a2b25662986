package schema

import "time"

// Owed is some records that a group has yet to process.
type Owed struct {
	// Reason is "unread", "lost", "skipped", "dead_lettered" or "deferred".
	Reason string `json:"reason"`
	// Finding is the id of the finding that names them, if they are not just unread.
	Finding string `json:"finding,omitempty"`
	// Range runs from the first of the records to the last, and Records counts them.
	Range   Range  `json:"range"`
	Records uint64 `json:"records,string"`
	// Copy is where dead-lettered or deferred records wait, if that is known. The clocks are then that topic's.
	Copy *Place `json:"copy,omitempty"`
	// Clocks holds every clock for the first of the records, the one that runs out first at the front.
	Clocks []Clock `json:"clocks"`
}

// Clock is one limit on replaying a record.
type Clock struct {
	Name  Cause      `json:"name"`
	State ClockState `json:"state"`
	// Deadline is set for a clock that is running, and for one that ran out at a known time.
	Deadline time.Time `json:"deadline,omitzero"`
	// Note says why the state is unknown, or what follows when the clock runs out.
	Note string `json:"note,omitempty"`
}

// The clocks. They are also the causes of replay_expiring and replay_expired.
const (
	ClockRetentionTime Cause = "retention_time"
	ClockRetentionSize Cause = "retention_size"
	ClockCompaction    Cause = "compaction"
	ClockOffsets       Cause = "group_offsets"
	ClockSource        Cause = "source_history"
	ClockSink          Cause = "sink_memory"
)

// Clocks lists every clock.
var Clocks = []Cause{ClockRetentionTime, ClockRetentionSize, ClockCompaction, ClockOffsets, ClockSource, ClockSink}

// ClockState is where a clock stands. One that is not configured is unknown, never safe.
type ClockState string

// The states of a clock.
const (
	ClockExpired ClockState = "expired"
	ClockRunning ClockState = "running"
	ClockUnknown ClockState = "unknown"
	// ClockStopped is for a clock that is known not to run: no such limit is set, or nothing moves towards it.
	ClockStopped ClockState = "stopped"
)
