package tap

import (
	"context"
	"crypto/tls"
	"net"
)

// WithTLS is for a client that would add TLS above its dialer, where a tap could
// read nothing. Its own TLS is turned off, and done here. A nil config means none.
func WithTLS(dial Dial, config *tls.Config) Dial {
	if config == nil {
		return dial
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		named := config
		if named.ServerName == "" {
			named = config.Clone()
			named.ServerName, _, _ = net.SplitHostPort(address) // The handshake refuses an empty name.
		}
		secure := tls.Client(conn, named)
		if err := secure.HandshakeContext(ctx); err != nil {
			conn.Close()
			return nil, err
		}
		return secure, nil
	}
}
