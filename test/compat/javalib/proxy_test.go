//go:build compat

package javalib

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/test/must"
)

// deafProxy stands before one broker. It passes on every EndTxn, and none of their answers.
type deafProxy struct {
	address string
	// swallowed is set once the broker has answered one.
	swallowed atomic.Bool
}

func newDeafProxy(t *testing.T, broker string) *deafProxy {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &deafProxy{address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", broker); err == nil {
				p.relay(client, server, advertised(broker))
			}
		}
	}()
	return p
}

func (p *deafProxy) relay(client, server net.Conn, broker []byte) {
	// Correlation ids count up from 0.
	var endTxn atomic.Int64
	endTxn.Store(-1)
	go pump(client, server, func(request []byte) []byte {
		if binary.BigEndian.Uint16(request[4:]) == uint16(kmsg.EndTxn) {
			endTxn.Store(int64(binary.BigEndian.Uint32(request[8:])))
		}
		return request
	})
	go pump(server, client, func(answer []byte) []byte {
		if int64(binary.BigEndian.Uint32(answer[4:])) == endTxn.Load() {
			p.swallowed.Store(true)
			return nil
		}
		return bytes.ReplaceAll(answer, broker, advertised(p.address))
	})
}

// advertised is an address as the answers to Metadata and FindCoordinator spell it.
func advertised(address string) []byte {
	parsed := netip.MustParseAddrPort(address)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}

// pump copies whole frames, each with its length, until either side closes.
func pump(from, to net.Conn, edit func(frame []byte) []byte) {
	defer func() { _ = to.Close() }()
	for {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(from, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(from, frame[4:]); err != nil {
			return
		}
		if _, err := to.Write(edit(frame)); err != nil {
			return
		}
	}
}
