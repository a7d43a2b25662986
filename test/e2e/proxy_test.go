package e2e

import (
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/test/must"
)

// endTxnProxy stands before a broker. While it is armed, no EndTxn is answered.
type endTxnProxy struct {
	net.Listener
	// lands lets those requests reach the broker.
	lands bool
	armed atomic.Bool
	cuts  atomic.Int64
}

func newEndTxnProxy(t *testing.T, broker string, lands bool) *endTxnProxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &endTxnProxy{Listener: listener, lands: lands}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, broker)
		}
	}()
	return p
}

func (p *endTxnProxy) relay(client net.Conn, address string) {
	defer client.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()
	answering := make(chan struct{})
	go func() {
		defer close(answering)
		_, _ = io.Copy(client, broker)
		_ = client.Close()
	}()
	for {
		request, err := readRequest(client)
		if err != nil {
			return
		}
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

func readRequest(from io.Reader) ([]byte, error) {
	request := make([]byte, 4)
	if _, err := io.ReadFull(from, request); err != nil {
		return nil, err
	}
	request = append(request, make([]byte, binary.BigEndian.Uint32(request))...)
	_, err := io.ReadFull(from, request[4:])
	return request, err
}
