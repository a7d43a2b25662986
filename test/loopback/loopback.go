// Package loopback gives tests addresses for servers that start later, or start again.
package loopback

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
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
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}
