package recorder

import (
	"cmp"
	"encoding/binary"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/commitaudit/commitaudit/schema"
)

// Header is one header of a Kafka record.
type Header struct {
	Key   string
	Value []byte
}

// dialect is one way to write an origin into headers.
type dialect struct {
	cluster, group, topic, partition, offset string
	// number reads a value that takes so many bytes in binary.
	number func(value []byte, size int) (uint64, bool)
}

const (
	springGroup = "kafka_dlt-original-consumer-group"
	// springAttempt numbers the attempt that is to come, from 1.
	springAttempt = "retry_topic-attempts"
)

var (
	ours = &dialect{schema.AttrOriginCluster, schema.AttrOriginGroup, schema.AttrOriginTopic, schema.AttrOriginPartition, schema.AttrOriginOffset, decimal}
	// Spring Kafka has one set of names for dead letters, and another for retry topics.
	dialects = []*dialect{
		ours,
		{"", springGroup, "kafka_dlt-original-topic", "kafka_dlt-original-partition", "kafka_dlt-original-offset", bigEndian},
		{"", springGroup, "kafka_original-topic", "kafka_original-partition", "kafka_original-offset", bigEndian},
	}
	legalTopic = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)
)

const (
	maxTopicBytes, maxNameBytes = 249, 255
	// maxPartitions is above any real topic's, and below any four digits that are read as binary.
	maxPartitions = 1 << 24
)

// readOrigin finds the first origin of the record at own. What the headers leave out of cluster and group is own's.
func readOrigin(headers []Header, own schema.Record) (schema.Record, bool) {
	d, firstHop := firstDialect(headers)
	if d == nil {
		return schema.Record{}, false
	}
	topics, partitions, offsets := values(headers, d.topic), values(headers, d.partition), values(headers, d.offset)
	if len(partitions) != len(topics) || len(offsets) != len(topics) { // The first of each may be of different hops.
		return schema.Record{}, false
	}
	partition, partitionOK := d.number(partitions[0], 4)
	offset, offsetOK := d.number(offsets[0], 8)
	cluster, clusterOK := readName(firstHop, d.cluster, own.Cluster)
	group, groupOK := readName(firstHop, d.group, own.Group)
	if !partitionOK || !offsetOK || !clusterOK || !groupOK || partition >= maxPartitions || offset >= math.MaxInt64 ||
		len(topics[0]) > maxTopicBytes || !legalTopic.Match(topics[0]) {
		return schema.Record{}, false
	}
	origin := schema.Record{Stream: schema.Stream{Cluster: cluster, Group: group, Topic: string(topics[0]), Partition: int32(partition)}, Offset: offset}
	if origin.Cluster == own.Cluster && origin.Topic == own.Topic {
		// Every group of a topic reads a redrive into it, and one group's work settles nothing for another.
		origin.Group = own.Group
	}
	if origin.Stream == own.Stream && origin.Offset >= own.Offset { // A copy is written after its origin.
		return schema.Record{}, false
	}
	return origin, true
}

// firstDialect also returns the headers that come before a second hop's. Our own
// carry the first origin forward, whoever named it. Spring appends, so its first is the earliest.
func firstDialect(headers []Header) (first *dialect, firstHop []Header) {
	candidates := dialects
	if len(values(headers, ours.topic)) > 0 {
		candidates = []*dialect{ours}
	}
	for i, h := range headers {
		if at := slices.IndexFunc(candidates, func(d *dialect) bool { return d.topic == h.Key }); at >= 0 {
			if first != nil {
				return first, headers[:i]
			}
			first = candidates[at]
		}
	}
	return first, headers
}

// copyHeaders keeps the record's headers, except for ours, which it writes anew.
func copyHeaders(headers []Header, own schema.Record, failure Failure) []Header {
	origin, ok := readOrigin(headers, own)
	if !ok {
		origin = own
	}
	written := [][2]string{
		{ours.cluster, origin.Cluster},
		{ours.group, origin.Group},
		{ours.topic, origin.Topic},
		{ours.partition, strconv.Itoa(int(origin.Partition))},
		{ours.offset, strconv.FormatUint(origin.Offset, 10)},
		{schema.HeaderStage, cmp.Or(failure.Stage, string(last(headers, schema.HeaderStage)))},
		{schema.HeaderAttempts, strconv.FormatUint(earlierAttempts(headers)+uint64(max(failure.Attempts, 0)), 10)},
	}
	for _, w := range written {
		headers = slices.DeleteFunc(headers, func(h Header) bool { return h.Key == w[0] })
		if w[1] != "" {
			headers = append(headers, Header{w[0], []byte(w[1])})
		}
	}
	return headers
}

func earlierAttempts(headers []Header) (attempts uint64) {
	if n, ok := decimal(last(headers, schema.HeaderAttempts), 4); ok {
		attempts = n
	}
	if next, ok := bigEndian(last(headers, springAttempt), 4); ok && 0 < next && next <= math.MaxInt32 {
		attempts = max(attempts, next-1)
	}
	return attempts
}

func readName(headers []Header, key, absent string) (string, bool) {
	found := values(headers, key)
	if key == "" || len(found) == 0 {
		return absent, true
	}
	name := string(found[0])
	return name, name != "" && len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func values(headers []Header, key string) (found [][]byte) {
	for _, h := range headers {
		if h.Key == key {
			found = append(found, h.Value)
		}
	}
	return found
}

func last(headers []Header, key string) []byte {
	if found := values(headers, key); len(found) > 0 {
		return found[len(found)-1]
	}
	return nil
}

func decimal(value []byte, size int) (uint64, bool) {
	n, err := strconv.ParseUint(string(value), 10, 8*size)
	return n, err == nil
}

func bigEndian(value []byte, size int) (uint64, bool) {
	if len(value) != size {
		return 0, false
	}
	var padded [8]byte
	copy(padded[8-size:], value)
	return binary.BigEndian.Uint64(padded[:]), true
}
