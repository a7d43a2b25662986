package otlp

import (
	"cmp"
	"slices"
	"time"
)

const (
	maxSources  = 1000
	maxReadings = 32
	// OtherServices stands for the services that a full census has no room for.
	OtherServices = "(other services)"
)

// Source is one emitter in one service. Scopes without Kafka spans share the empty Scope,
// and refused requests the empty Service.
type Source struct {
	Service string `json:"service"`
	Scope   string `json:"scope"`
}

// Reading is a topic as consumer spans name it. Without a Group, the service stands in.
type Reading struct {
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	Topic   string `json:"topic"`
}

// Count describes the spans of a source.
type Count struct {
	Source
	// Dialect is the name of a known emitter.
	Dialect string `json:"dialect,omitempty"`
	// LastSeen is zero until the count has been stored.
	LastSeen time.Time `json:"last_seen,omitzero"`

	// Each span is in one of these. NoOffset is for Kafka consumers' spans that prove no record.
	Polls    int64 `json:"polls"`
	Attempts int64 `json:"attempts"`
	Commits  int64 `json:"commits"`
	NoOffset int64 `json:"no_offset"`
	Producer int64 `json:"producer"`
	Other    int64 `json:"other"`
	Rejected int64 `json:"rejected"`
	// Refused counts whole requests that could not be read.
	Refused        int64  `json:"refused_requests,omitempty"`
	FirstRejection string `json:"first_rejection,omitempty"`

	// NoPartition is among the consumers' spans, NoSeq among the polls, attempts and commits, and the others among the attempts.
	NoPartition  int64 `json:"no_partition"`
	NoSeq        int64 `json:"no_seq"`
	NoOutcome    int64 `json:"no_outcome"`
	HidesFailure int64 `json:"hides_failure"`

	// Readings holds the first few.
	Readings []Reading `json:"readings,omitempty"`
}

// Evidence counts the spans that name records.
func (c *Count) Evidence() int64 { return c.Polls + c.Attempts + c.Commits }

// Add counts later spans into c.
func (c *Count) Add(later *Count) {
	c.Dialect, c.FirstRejection = cmp.Or(c.Dialect, later.Dialect), cmp.Or(c.FirstRejection, later.FirstRejection)
	if later.LastSeen.After(c.LastSeen) {
		c.LastSeen = later.LastSeen
	}
	c.Polls += later.Polls
	c.Attempts += later.Attempts
	c.Commits += later.Commits
	c.NoOffset += later.NoOffset
	c.Producer += later.Producer
	c.Other += later.Other
	c.Rejected += later.Rejected
	c.Refused += later.Refused
	c.NoPartition += later.NoPartition
	c.NoSeq += later.NoSeq
	c.NoOutcome += later.NoOutcome
	c.HidesFailure += later.HidesFailure
	for _, reading := range later.Readings {
		c.read(reading)
	}
}

func (c *Count) read(reading Reading) {
	if len(c.Readings) < maxReadings && !slices.Contains(c.Readings, reading) {
		c.Readings = append(c.Readings, reading)
	}
}

// Census counts spans by their source, in bounded memory. The zero value is ready.
type Census map[Source]*Count

// Add counts later spans in. It keeps no reference to them.
func (c *Census) Add(later *Count) {
	if *c == nil {
		*c = Census{}
	}
	source := later.Source
	if (*c)[source] == nil && len(*c) >= maxSources {
		source = Source{Service: OtherServices}
	}
	if (*c)[source] == nil {
		(*c)[source] = &Count{Source: source}
	}
	(*c)[source].Add(later)
}

// Merge adds all of a later census.
func (c *Census) Merge(later Census) {
	for _, count := range later {
		c.Add(count)
	}
}
