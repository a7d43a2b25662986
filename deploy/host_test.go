package deploy

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/loopback"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// This file plays Docker: it runs a service's words as a process, with host names, ports and paths mapped.

type host struct {
	t        *testing.T
	services types.Services
	// image is the folder of the binary. Under root, each volume and each service's /tmp has a folder.
	image, root string
	ports       map[string]string
}

var (
	hostName   = regexp.MustCompile(`(^|[=/])(kafka|collector|0\.0\.0\.0):|://:`)
	portNumber = regexp.MustCompile(`(^|[:/])(19092|909[23]|9000|43\d\d)\b`)
)

func newHost(t *testing.T) *host {
	h := &host{t: t, services: load(t).Services, image: buildImage(t), root: t.TempDir(), ports: map[string]string{}}
	for _, port := range []string{"19092", "9092", "9093", "9000", "4317", "4318", "4380"} {
		_, h.ports[port], _ = net.SplitHostPort(loopback.Reserve())
	}
	return h
}

func (h *host) folder(name string) string {
	path := filepath.Join(h.root, name)
	must.Succeed(h.t, os.MkdirAll(path, 0o755))
	return path
}

// mapped gives a service's word as it must be outside its container.
func (h *host) mapped(service, word string) string {
	if word == "clickhouse" {
		return "127.0.0.1"
	}
	word = hostName.ReplaceAllStringFunc(word, func(name string) string {
		if name == "://:" {
			return "://127.0.0.1:"
		}
		return hostName.ReplaceAllString(name, "${1}127.0.0.1:")
	})
	word = portNumber.ReplaceAllStringFunc(word, func(text string) string {
		parts := portNumber.FindStringSubmatch(text)
		return parts[1] + h.ports[parts[2]]
	})
	var paths []string
	for _, v := range h.services[service].Volumes {
		if v.Type == types.VolumeTypeVolume {
			v.Source = h.folder(v.Source)
		}
		paths = append(paths, v.Target, v.Source)
	}
	for _, target := range h.services[service].Tmpfs {
		paths = append(paths, target, h.folder(service+"-tmp"))
	}
	return strings.NewReplacer(paths...).Replace(word)
}

// command is `docker compose exec`. The service's variables are its whole environment.
func (h *host) command(service string, words ...string) *exec.Cmd {
	args := []string{}
	for _, word := range words {
		args = append(args, h.mapped(service, word))
	}
	// env looks the program up on the image's PATH.
	cmd := exec.CommandContext(h.t.Context(), "env", args...)
	cmd.Env = []string{"PATH=" + h.image + string(os.PathListSeparator) + os.Getenv("PATH")}
	for name, value := range h.services[service].Environment {
		cmd.Env = append(cmd.Env, name+"="+h.mapped(service, *value))
	}
	return cmd
}

func (h *host) exec(service string, words ...string) string {
	h.t.Helper()
	output, err := h.command(service, words...).CombinedOutput()
	require.NoError(h.t, err, "%s: %v\n%s", service, words, output)
	return string(output)
}

// words are what a service of our own image runs.
func (h *host) words(service string) []string {
	s := h.services[service]
	entrypoint := []string(s.Entrypoint)
	if entrypoint == nil {
		entrypoint = commands[*instructions.EntrypointCommand](stages(h.t)[1])[0].CmdLine
	}
	return append(append([]string{}, entrypoint...), s.Command...)
}

// serverEnvironment is what a service's entry point hands to that of its image.
func (h *host) serverEnvironment(service string) map[string]string {
	words := h.words(service)
	words[len(words)-1] = "env"
	variables := map[string]string{}
	for line := range strings.Lines(h.exec(service, words...)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		variables[name] = value
	}
	return variables
}

// up starts a service and waits until it is healthy. It must then end well on SIGTERM.
func (h *host) up(service string) (stop func()) {
	h.t.Helper()
	require.False(h.t, h.healthy(service), "%s is healthy before it has started", service)
	running := rig.Start(h.t, h.command(service, h.words(service)...))
	kafkatest.Eventually(h.t, service+" to be healthy", func() bool {
		require.False(h.t, running.Ended(), "%s has ended", service)
		return h.healthy(service)
	})
	return func() {
		running.Stop()
		must.Succeed(h.t, os.RemoveAll(h.folder(service+"-tmp")))
	}
}

func (h *host) healthy(service string) bool {
	test := h.services[service].HealthCheck.Test
	words := test[1:]
	if test[0] == "CMD-SHELL" {
		words = []string{"sh", "-c", test[1]}
	}
	return h.command(service, words...).Run() == nil
}
