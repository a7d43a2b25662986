package franzaudit

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// tap reads commits and their answers off the client's connections, above TLS.
// kgo has no commit hook, and PreCommitFnContext sees neither the answer nor a
// commit made with another context.
type tap struct {
	recorder *recorder.Recorder
	group    string
	sent     *atomic.Uint64
	// topics maps ids to names, since from version 10 a commit carries only ids.
	// The client learns them from metadata responses, and so does the tap.
	topics sync.Map
}

func (t *tap) dialer(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := dial(ctx, network, host)
		if err != nil {
			return nil, err
		}
		c := &tappedConn{Conn: conn, tap: t, awaited: map[uint32]exchange{}}
		c.requests = frames{wanted: isCommitOrMetadata, found: c.onRequest}
		c.responses = frames{wanted: c.isAwaited, found: c.onResponse}
		return c, nil
	}
}

func (t *tap) topicName(name string, id [16]byte) string {
	known, _ := t.topics.Load(id)
	learned, _ := known.(string)
	return cmp.Or(name, learned)
}

func (t *tap) learnTopics(response *kmsg.MetadataResponse) {
	for _, topic := range response.Topics {
		if topic.Topic != nil && topic.TopicID != [16]byte{} {
			t.topics.Store(topic.TopicID, *topic.Topic)
		}
	}
}

func (t *tap) startCommit(request *kmsg.OffsetCommitRequest) *recorder.Commit {
	offsets := map[recorder.Partition]int64{}
	for _, topic := range request.Topics {
		if name := t.topicName(topic.Topic, topic.TopicID); name != "" {
			for _, p := range topic.Partitions {
				offsets[recorder.Partition{Topic: name, ID: p.Partition}] = p.Offset
			}
		}
	}
	t.sent.Add(1)
	return t.recorder.StartCommit(offsets)
}

func (t *tap) outcomes(response *kmsg.OffsetCommitResponse) func(recorder.Partition) schema.Outcome {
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

// tappedConn passes every byte through unchanged.
type tappedConn struct {
	net.Conn
	tap *tap

	mu                  sync.Mutex
	requests, responses frames
	awaited             map[uint32]exchange // by correlation id
	writing             []*recorder.Commit  // those that the current Write started
}

// exchange is a request whose answer matters.
type exchange struct {
	response kmsg.Response
	commit   *recorder.Commit // nil for metadata
}

func (c *tappedConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	c.requests.feed(data)
	started := c.writing
	c.writing = nil
	c.mu.Unlock()

	n, err := c.Conn.Write(data)
	if secure, ok := c.Conn.(*tls.Conn); ok && err != nil {
		// kgo does this to a bare tls.Conn, whose Close could otherwise stall on sending an alert.
		_ = secure.NetConn().Close()
	}
	if err != nil && n == 0 {
		for _, commit := range started {
			commit.End(always(schema.Failed))
		}
	}
	return n, err
}

func (c *tappedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.responses.feed(data[:n])
	return n, err
}

func (c *tappedConn) Close() error {
	err := c.Conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.awaited {
		if e.commit != nil {
			e.commit.End(always(schema.Unknown))
		}
	}
	clear(c.awaited)
	return err
}

// NetConn returns the dialer's own connection, for a kgo.HookBrokerConnect that needs it.
func (c *tappedConn) NetConn() net.Conn { return c.Conn }

func isCommitOrMetadata(keyAndVersion uint32) bool {
	key := kmsg.Key(keyAndVersion >> 16)
	return key == kmsg.OffsetCommit || key == kmsg.Metadata
}

func (c *tappedConn) isAwaited(correlation uint32) bool {
	_, ok := c.awaited[correlation]
	return ok
}

func (c *tappedConn) onRequest(message []byte) {
	reader := kbin.Reader{Src: message}
	request := kmsg.RequestForKey(reader.Int16())
	request.SetVersion(reader.Int16())
	correlation := reader.Uint32()
	e := exchange{response: request.ResponseKind()}
	if commit, ok := request.(*kmsg.OffsetCommitRequest); ok {
		reader.NullableString() // the client id
		if commit.IsFlexible() {
			kmsg.SkipTags(&reader)
		}
		if commit.ReadFrom(reader.Src) != nil || commit.Group != c.tap.group {
			return
		}
		e.commit = c.tap.startCommit(commit)
		c.writing = append(c.writing, e.commit)
	}
	c.awaited[correlation] = e
}

func (c *tappedConn) onResponse(message []byte) {
	reader := kbin.Reader{Src: message}
	correlation := reader.Uint32()
	e, ok := c.awaited[correlation]
	if !ok { // Closed while the answer was arriving.
		return
	}
	delete(c.awaited, correlation)
	if e.response.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	err := e.response.ReadFrom(reader.Src)
	switch response := e.response.(type) {
	case *kmsg.MetadataResponse:
		c.tap.learnTopics(response)
	case *kmsg.OffsetCommitResponse:
		if err != nil {
			response.Topics = nil
		}
		e.commit.End(c.tap.outcomes(response))
	}
}
