// Package tap reads a group's commits and their answers off a Kafka client's
// connections, above TLS. No Go client has a hook that sees every commit, and a
// commit on the wire is one whose offsets are chosen and that the broker has yet to see.
package tap

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// Dial opens a connection to a broker.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Tap serves all the connections of one client.
type Tap struct {
	Recorder *recorder.Recorder
	Group    string
	// ReleaseOnJoin takes a partition as released once the client joins the group
	// without listing it as its own. By then the client has made its commit on revoke.
	ReleaseOnJoin bool

	sent atomic.Uint64
	// topics maps ids to names, since from version 10 a commit carries only ids.
	// The client learns them from metadata responses, and so does the tap.
	topics sync.Map
	txn    transaction
}

// Dialer taps the connections that dial opens.
func (t *Tap) Dialer(dial Dial) Dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c := &tappedConn{Conn: conn, tap: t, awaited: map[uint32]exchange{}}
		c.requests = frames{wanted: t.wants, found: c.onRequest}
		c.responses = frames{wanted: c.isAwaited, found: c.onResponse}
		return c, nil
	}
}

// Sent counts the commits so far.
func (t *Tap) Sent() uint64 { return t.sent.Load() }

func (t *Tap) wants(keyAndVersion uint32) bool {
	key := kmsg.Key(keyAndVersion >> 16)
	return key == kmsg.OffsetCommit || key == kmsg.TxnOffsetCommit || key == kmsg.EndTxn || key == kmsg.Metadata ||
		(key == kmsg.JoinGroup && t.ReleaseOnJoin)
}

// releaseUnowned releases everything for an eager member, which lists no partition as its own.
func (t *Tap) releaseUnowned(join *kmsg.JoinGroupRequest) {
	var member kmsg.ConsumerMemberMetadata
	if len(join.Protocols) > 0 {
		_ = member.ReadFrom(join.Protocols[0].Metadata) // kafka-go's ends before the owned partitions.
	}
	kept := map[string][]int32{}
	for _, owned := range member.OwnedPartitions {
		kept[owned.Topic] = owned.Partitions
	}
	for _, p := range t.Recorder.Held() {
		if !slices.Contains(kept[p.Topic], p.ID) {
			t.Recorder.Release(p)
		}
	}
}

func (t *Tap) topicName(name string, id [16]byte) string {
	known, _ := t.topics.Load(id)
	learned, _ := known.(string)
	return cmp.Or(name, learned)
}

func (t *Tap) learnTopics(response *kmsg.MetadataResponse) {
	for _, topic := range response.Topics {
		if topic.Topic != nil && topic.TopicID != [16]byte{} {
			t.topics.Store(topic.TopicID, *topic.Topic)
		}
	}
}

func (t *Tap) startCommit(request *kmsg.OffsetCommitRequest) *recorder.Commit {
	offsets := map[recorder.Partition]int64{}
	for _, topic := range request.Topics {
		if name := t.topicName(topic.Topic, topic.TopicID); name != "" {
			for _, p := range topic.Partitions {
				offsets[recorder.Partition{Topic: name, ID: p.Partition}] = p.Offset
			}
		}
	}
	t.sent.Add(1)
	return t.Recorder.StartCommit(offsets)
}

func (t *Tap) outcomes(response *kmsg.OffsetCommitResponse) func(recorder.Partition) schema.Outcome {
	codes := map[recorder.Partition]int16{}
	for _, topic := range response.Topics {
		name := t.topicName(topic.Topic, topic.TopicID)
		for _, p := range topic.Partitions {
			codes[recorder.Partition{Topic: name, ID: p.Partition}] = p.ErrorCode
		}
	}
	return func(p recorder.Partition) schema.Outcome {
		switch code, answered := codes[p]; {
		case !answered, code == kerr.RequestTimedOut.Code: // A write that timed out may still land.
			return schema.Unknown
		case code != 0:
			return schema.Failed
		}
		return schema.OK
	}
}
