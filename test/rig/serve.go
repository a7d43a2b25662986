package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/test/loopback"
	"github.com/commitaudit/commitaudit/test/must"
)

// Serve is a `commitaudit serve` that may be started many times. It keeps its addresses and its log.
type Serve struct {
	Process
	// Flags may replace the addresses. Dir is the working folder, and Env adds to the environment.
	Flags, Env               []string
	Dir                      string
	OTLPGRPC, OTLPHTTP, HTTP string
	Client                   *http.Client
	// earlier is the length of the log before this start.
	earlier int
}

// NewServe does not start it.
func NewServe(t testing.TB, flags ...string) *Serve {
	s := &Serve{
		Process: Process{t: t, log: new(log)}, Flags: flags,
		OTLPGRPC: loopback.Reserve(), OTLPHTTP: loopback.Reserve(), HTTP: loopback.Reserve(),
		Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}},
	}
	t.Cleanup(s.close)
	t.Cleanup(s.Client.CloseIdleConnections)
	return s
}

// Launch returns before serve listens.
func (s *Serve) Launch() *Serve {
	s.t.Helper()
	cmd := Command(s.t, slices.Concat([]string{"serve", "--otlp-grpc", s.OTLPGRPC, "--otlp-http", s.OTLPHTTP, "--http", s.HTTP}, s.Flags)...)
	cmd.Dir, cmd.Env = s.Dir, append(cmd.Environ(), s.Env...)
	s.earlier = len(s.Log())
	s.start(cmd)
	return s
}

// LatestLog is the log since the last launch.
func (s *Serve) LatestLog() string { return s.Log()[s.earlier:] }

// Listens waits until serve listens or has ended.
func (s *Serve) Listens() bool {
	s.t.Helper()
	Await(s.t, "serve to listen", func() string { return Unless(s.Ended() || strings.Contains(s.LatestLog(), "msg=listening")) })
	return !s.Ended()
}

// Start returns once serve is ready.
func (s *Serve) Start() *Serve {
	s.t.Helper()
	return s.Launch().AwaitProbe("200 ")
}

// AwaitProbe returns once /readyz has this in its answer, as Get gives it.
func (s *Serve) AwaitProbe(want string) *Serve {
	s.t.Helper()
	if !s.Listens() {
		s.t.Fatalf("serve did not start: %s", s.Cmd.ProcessState)
	}
	Await(s.t, "serve's readiness", func() string { return Lacks(s.Get("/readyz"), want) })
	return s
}

// Get returns a page's status and body, as "200 body".
func (s *Serve) Get(path string) string {
	s.t.Helper()
	status, body, err := s.Request(s.t.Context(), "http://"+s.HTTP+path, "", nil)
	must.Succeed(s.t, err)
	return fmt.Sprint(status, " ", string(body))
}

// Post sends spans, as JSON if they look like it. Its error begins with any status but 200.
func (s *Serve) Post(ctx context.Context, spans []byte) error {
	contentType := "application/x-protobuf"
	if bytes.HasPrefix(spans, []byte("{")) {
		contentType = "application/json"
	}
	status, body, err := s.Request(ctx, s.Endpoint()+"/v1/traces", contentType, spans)
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("status %d: %s", status, body)
	}
	return err
}

// Endpoint is the URL for an OTLP exporter.
func (s *Serve) Endpoint() string { return "http://" + s.OTLPHTTP }

// Request is a POST if it has a content type, and a GET otherwise.
func (s *Serve) Request(ctx context.Context, url, contentType string, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if contentType != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", contentType)
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}
