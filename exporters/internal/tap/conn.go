package tap

import (
	"crypto/tls"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// tappedConn passes every byte through unchanged.
type tappedConn struct {
	net.Conn
	tap *Tap

	mu                  sync.Mutex
	requests, responses frames
	awaited             map[uint32]exchange // by correlation id
	writing             []*recorder.Commit  // those that the current Write started
}

// exchange is a request whose answer matters.
type exchange struct {
	response kmsg.Response
	commit   *recorder.Commit // set for an OffsetCommit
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
			commit.End(recorder.Always(schema.Failed))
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
			e.commit.End(recorder.Always(schema.Unknown))
		}
	}
	clear(c.awaited)
	return err
}

// NetConn returns the dialer's own connection, for a kgo.HookBrokerConnect that needs it.
func (c *tappedConn) NetConn() net.Conn { return c.Conn }

func (c *tappedConn) isAwaited(correlation uint32) bool {
	_, ok := c.awaited[correlation]
	return ok
}

func (c *tappedConn) onRequest(message []byte) {
	reader := kbin.Reader{Src: message}
	request := kmsg.RequestForKey(reader.Int16())
	request.SetVersion(reader.Int16())
	correlation := reader.Uint32()
	reader.NullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	e := exchange{response: request.ResponseKind()}
	switch request := request.(type) {
	case *kmsg.JoinGroupRequest:
		if request.ReadFrom(reader.Src) == nil && request.Group == c.tap.Group {
			c.tap.releaseUnowned(request)
		}
		return
	case *kmsg.TxnOffsetCommitRequest:
		if request.ReadFrom(reader.Src) == nil && request.Group == c.tap.Group {
			c.tap.addOffsets(request)
		}
		return
	case *kmsg.EndTxnRequest:
		if request.ReadFrom(reader.Src) != nil {
			return
		}
		c.tap.sendingEnd(request)
		if !request.Commit {
			return
		}
	case *kmsg.OffsetCommitRequest:
		if request.ReadFrom(reader.Src) != nil || request.Group != c.tap.Group {
			return
		}
		e.commit = c.tap.startCommit(request)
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
	case *kmsg.EndTxnResponse:
		if err == nil {
			c.tap.commitAnswered(response)
		}
	case *kmsg.OffsetCommitResponse:
		if err != nil {
			response.Topics = nil
		}
		e.commit.End(c.tap.outcomes(response))
	}
}
