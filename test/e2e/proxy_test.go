package e2e

import (
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/loopback"
)

// endTxnProxy stands before a broker. While it is armed, no EndTxn is answered.
type endTxnProxy struct {
	address string
	// lands lets those requests reach the broker.
	lands bool
	armed atomic.Bool
	cuts  atomic.Int64
}

func newEndTxnProxy(t *testing.T, broker string, lands bool) *endTxnProxy {
	p := &endTxnProxy{lands: lands}
	p.address = loopback.Proxy(t, broker, p.relay)
	return p
}

func (p *endTxnProxy) relay(client, broker net.Conn) {
	answering := make(chan struct{})
	go func() {
		defer close(answering)
		_, _ = io.Copy(client, broker)
		_ = client.Close()
	}()
	for request := range kafkatest.Frames(client) {
		if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.EndTxn && p.armed.Load() {
			_ = client.Close()
			if p.lands {
				_, _ = broker.Write(request)
				<-answering // The answer finds the client gone.
			}
			p.cuts.Add(1)
			return
		}
		if _, err := broker.Write(request); err != nil {
			return
		}
	}
}
