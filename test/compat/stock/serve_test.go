//go:build compat

package stock

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

const grace = 3 * time.Second

// serve is a `commitaudit serve` process that watches the test's broker.
type serve struct{ binary, data, otlp string }

func startServe(t *testing.T) *serve {
	t.Helper()
	dir := t.TempDir()
	s := &serve{binary: filepath.Join(dir, "commitaudit"), data: filepath.Join(dir, "data"), otlp: freeAddress(t)}
	if output, err := exec.Command("go", "build", "-o", s.binary, "../../../cmd/commitaudit").CombinedOutput(); err != nil {
		t.Fatalf("build commitaudit: %v\n%s", err, output)
	}
	// A first run fetches the engine, which may take longer than the wait below.
	s.run(t, "sql", "SELECT 1")

	var log bytes.Buffer
	brokers, health := kafkatest.Brokers(t)[0], freeAddress(t)
	process := exec.Command(s.binary, "serve", "--data", s.data, "--brokers", brokers, "--sample-interval", "200ms",
		"--grace", grace.String(), "--skew", skew.String(), "--otlp-http", s.otlp, "--otlp-grpc", "127.0.0.1:0", "--http", health)
	process.Stderr = &log
	must.Succeed(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Signal(syscall.SIGTERM) // Wait tells how it ended.
		if err := process.Wait(); err != nil {
			t.Errorf("serve: %v\n%s", err, &log)
		}
	})
	kafkatest.Eventually(t, "serve to be ready", func() bool {
		response, err := http.Get("http://" + health + "/readyz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	return s
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (s *serve) run(t *testing.T, args ...string) []byte {
	t.Helper()
	var notes strings.Builder
	cmd := exec.Command(s.binary, append(args, "--data", s.data)...)
	cmd.Stderr = &notes
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, &notes)
	}
	return output
}

// report is the JSON of `findings`.
type report struct {
	Findings []schema.Finding
	Coverage struct{ Streams []schema.Coverage }
}

func (s *serve) findings(t *testing.T, group string) (r report) {
	t.Helper()
	must.Succeed(t, json.Unmarshal(s.run(t, "findings", "--group", group, "--format", "json"), &r))
	return r
}

// tap forwards OTLP requests to serve. Protobuf requests joined end to end are one request, which requests returns.
func (s *serve) tap(t *testing.T) (endpoint string, requests func() []byte) {
	var mu sync.Mutex
	var all []byte
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.otlp})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Errorf("read a request: %v", err)
		}
		if r.URL.Path == "/v1/traces" {
			mu.Lock()
			all = append(all, body...)
			mu.Unlock()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []byte {
		mu.Lock()
		defer mu.Unlock()
		return all
	}
}
