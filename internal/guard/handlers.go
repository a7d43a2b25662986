package guard

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// turnedAway logs now and then, since a consumer with a wrong token looks just like one that is idle.
func turnedAway(log *slog.Logger) func(from string) {
	sometimes := &rate.Sometimes{Interval: time.Minute}
	return func(from string) {
		sometimes.Do(func() { log.Warn("refused spans that came without a valid credential", "from", from) })
	}
}

// GRPC guards the OTLP service. A call is refused before its message is read.
func (r Rules) GRPC(log *slog.Logger) []grpc.ServerOption {
	refused := turnedAway(log)
	var options []grpc.ServerOption
	if config := r.TLS(r.Ingest); config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	if !r.Ingest.locked() {
		return options
	}
	return append(options, grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		caller, _ := peer.FromContext(ctx)
		var connection *tls.ConnectionState
		if info, encrypted := caller.AuthInfo.(credentials.TLSInfo); encrypted {
			connection = &info.State
		}
		if !r.Ingest.admits(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","), connection) {
			refused(caller.Addr.String())
			return nil, status.Error(codes.Unauthenticated, r.Ingest.demand())
		}
		return next(ctx, request)
	}))
}

// OTLP guards the OTLP handler.
func (r Rules) OTLP(next http.Handler, log *slog.Logger) http.Handler {
	refused := turnedAway(log)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.Header.Get("Origin") != "":
			// A browser names the origin of every POST, also one that DNS has pointed here.
			http.Error(w, "web pages may not send spans here", http.StatusForbidden)
		case !r.Ingest.admits(request.Header.Get("Authorization"), request.TLS):
			refused(request.RemoteAddr)
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, r.Ingest.demand(), http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, request)
		}
	})
}

// Pages guards the page, the API and the metrics. The probes tell nothing, and stay open.
func (r Rules) Pages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.URL.Path == "/healthz" || request.URL.Path == "/readyz":
			next.ServeHTTP(w, request)
		case !r.Read.locked() && !r.knows(request.Host):
			// A stranger's site can point its own name at this address. It cannot bring a credential along.
			http.Error(w, "this host name is not known here: start serve with --allow-host and that name", http.StatusForbidden)
		case fromAnotherSite(request):
			http.Error(w, "other sites may link to the page, and nothing more", http.StatusForbidden)
		case !r.Read.admits(request.Header.Get("Authorization"), request.TLS):
			w.Header().Set("WWW-Authenticate", `Basic realm="commitaudit: the read token is the password"`)
			http.Error(w, r.Read.demand(), http.StatusUnauthorized)
		default:
			w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
			next.ServeHTTP(w, request)
		}
	})
}

func (r Rules) knows(host string) bool {
	name := strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
	_, err := netip.ParseAddr(name)
	same := func(known string) bool { return strings.EqualFold(known, name) }
	return err == nil || same("localhost") || slices.ContainsFunc(r.Hosts, same)
}

func fromAnotherSite(request *http.Request) bool {
	header := request.Header
	switch header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		// Over plain HTTP to another host, a browser says only this much.
		origin, err := url.Parse(header.Get("Origin"))
		return err != nil || (header.Get("Origin") != "" && origin.Host != request.Host)
	}
	return request.Method != http.MethodGet || header.Get("Sec-Fetch-Mode") != "navigate" || header.Get("Sec-Fetch-Dest") != "document"
}
