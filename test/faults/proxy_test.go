//go:build linux

package faults

import (
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/commitaudit/commitaudit/test/loopback"
	"github.com/commitaudit/commitaudit/test/must"
)

// proxy stands before a ClickHouse server.
type proxy struct {
	// dsn reaches the server through the proxy.
	dsn string

	mu       sync.Mutex
	refusing bool
	conns    []net.Conn
	// flowing is closed while bytes may pass.
	flowing chan struct{}
}

func newProxy(t *testing.T, dsn string) *proxy {
	t.Helper()
	address, err := url.Parse(dsn)
	must.Succeed(t, err)
	p := &proxy{flowing: make(chan struct{})}
	p.heal()
	t.Cleanup(func() { p.heal(); p.cut() })
	address.Host = loopback.Proxy(t, address.Host, func(client, server net.Conn) {
		if p.admits(client, server) {
			go p.relay(client, server)
			p.relay(server, client)
		}
	})
	p.dsn = address.String()
	return p
}

func (p *proxy) admits(client, server net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = append(p.conns, client, server)
	return !p.refusing
}

func (p *proxy) relay(from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		p.mu.Lock()
		flowing := p.flowing
		p.mu.Unlock()
		<-flowing
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// cut closes every connection, wherever its exchange stands.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}

// refuse is a server that is down.
func (p *proxy) refuse() {
	p.mu.Lock()
	p.refusing = true
	p.mu.Unlock()
	p.cut()
}

// blackHole is a network that drops every packet: nothing passes and nothing fails. TCP delivers it all after heal.
func (p *proxy) blackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flowing = make(chan struct{})
}

func (p *proxy) heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
	select {
	case <-p.flowing:
	default:
		close(p.flowing)
	}
}
