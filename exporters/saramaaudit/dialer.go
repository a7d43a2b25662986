package saramaaudit

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/net/proxy"

	"github.com/commitaudit/commitaudit/exporters/internal/tap"
)

// dialThrough installs the tap as a proxy, which is the only dialer that sarama takes.
func dialThrough(t *tap.Tap, config *sarama.Config) {
	settings := &config.Net
	plain := (&net.Dialer{Timeout: settings.DialTimeout, KeepAlive: settings.KeepAlive, LocalAddr: settings.LocalAddr}).DialContext
	if settings.Proxy.Enable {
		user := settings.Proxy.Dialer
		plain = func(_ context.Context, network, address string) (net.Conn, error) { return user.Dial(network, address) }
	}
	var secure *tls.Config
	if settings.TLS.Enable {
		secure = cmp.Or(settings.TLS.Config, &tls.Config{})
	}
	settings.TLS.Enable, settings.TLS.Config = false, nil
	settings.Proxy.Enable = true
	settings.Proxy.Dialer = dialer{plain, t.Dialer(tap.WithTLS(plain, secure)), settings.DialTimeout + settings.ReadTimeout}
}

type dialer struct {
	plain, tapped tap.Dial
	// timeout covers the TLS handshake too, which sarama would bound by its read timeout.
	timeout time.Duration
}

var _ proxy.ContextDialer = dialer{}

// Dial is what sarama calls for a broker.
func (d dialer) Dial(network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), d.timeout)
	defer cancel()
	return d.tapped(ctx, network, address)
}

// DialContext is what sarama calls for a name server, under Net.ResolveCanonicalBootstrapServers.
func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d.plain(ctx, network, address)
}
