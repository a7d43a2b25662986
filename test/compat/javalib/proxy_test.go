//go:build compat

package javalib

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/loopback"
)

// deafProxy stands before one broker. It passes on every EndTxn, and none of their answers.
type deafProxy struct {
	address string
	// swallowed is set once the broker has answered one.
	swallowed atomic.Bool
}

func newDeafProxy(t *testing.T, broker string) *deafProxy {
	p := new(deafProxy)
	p.address = loopback.Proxy(t, broker, func(client, server net.Conn) { p.relay(client, server, advertised(broker)) })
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
	pump(server, client, func(answer []byte) []byte {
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
	for frame := range kafkatest.Frames(from) {
		if _, err := to.Write(edit(frame)); err != nil {
			return
		}
	}
}
