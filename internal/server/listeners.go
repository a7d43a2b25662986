package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/guard"
)

// drainTimeout is how long requests under way may take once the server is stopping.
const drainTimeout = 10 * time.Second

const maxHeaderBytes = 64 << 10

// Server is a set of bound listeners.
type Server struct {
	config                   Config
	OTLPGRPC, OTLPHTTP, HTTP net.Listener
}

// Listen binds every address, so that a port in use shows before anything else starts.
func Listen(config Config) (*Server, error) {
	s := &Server{config: config}
	var errs [3]error
	if config.Roles.Has(Receive) {
		s.OTLPGRPC, errs[0] = listen("--otlp-grpc", config.Access.Ingest, config.OTLPGRPC)
		s.OTLPHTTP, errs[1] = listen("--otlp-http", config.Access.Ingest, config.OTLPHTTP)
	}
	s.HTTP, errs[2] = listen("--http", config.Access.Read, config.HTTP)
	if err := errors.Join(errs[:]...); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func listen(flag string, door guard.Door, address string) (net.Listener, error) {
	listener, err := door.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

// Close frees the addresses.
func (s *Server) Close() {
	for _, listener := range []net.Listener{s.OTLPGRPC, s.OTLPHTTP, s.HTTP} {
		if listener != nil {
			listener.Close()
		}
	}
}

// addresses is what is bound, as arguments for a log.
func (s *Server) addresses() []any {
	if s.OTLPGRPC == nil {
		return []any{"http", s.HTTP.Addr()}
	}
	return []any{"otlp-grpc", s.OTLPGRPC.Addr(), "otlp-http", s.OTLPHTTP.Addr(), "http", s.HTTP.Addr()}
}

func (s *Server) serveOTLP(ctx context.Context, group *errgroup.Group, receiver *otlp.Receiver) {
	rules, log := s.config.Access, s.config.Log
	serveGRPC(ctx, group, s.OTLPGRPC, receiver.GRPC(rules.GRPC(log)...))
	s.serveHTTP(ctx, group, s.OTLPHTTP, rules.Ingest, rules.OTLP(receiver.HTTP(), log))
}

func (s *Server) servePages(ctx context.Context, group *errgroup.Group, pages http.Handler) {
	s.serveHTTP(ctx, group, s.HTTP, s.config.Access.Read, s.config.Access.Pages(pages))
}

func serveGRPC(ctx context.Context, group *errgroup.Group, listener net.Listener, server *grpc.Server) {
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		defer time.AfterFunc(drainTimeout, server.Stop).Stop()
		server.GracefulStop()
		return nil
	})
}

func (s *Server) serveHTTP(ctx context.Context, group *errgroup.Group, listener net.Listener, door guard.Door, handler http.Handler) {
	if config := s.config.Access.TLS(door); config != nil {
		listener = tls.NewListener(listener, config)
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
		// It would log each failed handshake, such as that of every TCP probe.
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelDebug),
	}
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		// What is cut off was never acknowledged, so its sender tries again.
		_ = server.Shutdown(drain)
		return server.Close()
	})
}
