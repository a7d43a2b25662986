// Package loopback gives tests addresses for servers that start later, or start again, and proxies before servers.
package loopback

import (
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/commitaudit/commitaudit/test/must"
)

// held keeps each reservation from the garbage collector, which would close it.
var held sync.Map

// Reserve returns a TCP address that stays this process's while nothing listens on it. The port is below those
// that the system hands out, and other test binaries pass it over because its UDP twin is taken.
func Reserve() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.IntN(12000))
		twin, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		held.Store(address, twin)
		if isFree(address) {
			return address
		}
	}
}

func isFree(address string) bool {
	// A child that is forked meanwhile would keep the listener open until its exec. On other systems, Listen takes this lock itself.
	if runtime.GOOS == "linux" {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// Proxy returns an address that leads to the server. It has relay carry each connection's bytes, and then closes both ends.
func Proxy(t testing.TB, server string, relay func(client, server net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if inner, err := net.Dial("tcp", server); err == nil {
					defer inner.Close()
					relay(client, inner)
				}
			}()
		}
	}()
	return listener.Addr().String()
}
