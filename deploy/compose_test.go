package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/must"
)

// pinned is a name without a registry, and a tag that names one release.
var pinned = regexp.MustCompile(`^([a-z]+/)?[a-z-]+:\d+(\.\d+)+(-[a-z]+)?$`)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must.Succeed(t, err)
	return string(text)
}

// load reads the file as on a fresh clone: with no variables and no .env.
func load(t *testing.T) *types.Project {
	t.Helper()
	options, err := cli.NewProjectOptions([]string{"../docker-compose.yml"})
	must.Succeed(t, err)
	project, err := options.LoadProject(t.Context())
	must.Succeed(t, err)
	return project
}

func TestServices(t *testing.T) {
	project := load(t)
	assert.Equal(t, "clickhouse collector demo grafana kafka setup", strings.Join(project.ServiceNames(), " "), "services")
	published := map[string]bool{}
	for name, s := range project.Services {
		if s.Build == nil && (!pinned.MatchString(s.Image) || strings.Count(s.Image, ".") < 2) {
			t.Errorf("%s: %q is not pinned", name, s.Image)
		}
		if name != "setup" && (s.HealthCheck == nil || len(s.HealthCheck.Test) < 2 || s.Restart == "" || s.User != "") {
			t.Errorf("%s needs a health check, a restart policy and its image's own user", name)
		}
		assert.False(t, s.Privileged || s.NetworkMode == "host", "%s is not isolated", name)
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" || published[port.Published] {
				t.Errorf("%s publishes %s:%s", name, port.HostIP, port.Published)
			}
			published[port.Published] = true
		}
		for variable := range s.Environment {
			assert.NotRegexp(t, `PASSWORD|TOKEN|SECRET`, variable, "%s has a secret in the file", name)
		}
		for _, v := range s.Volumes {
			if _, err := os.Stat(v.Source); v.Type == types.VolumeTypeBind && (err != nil || !v.ReadOnly) {
				t.Errorf("%s: %s must exist and be read-only: %v", name, v.Source, err)
			}
		}
	}
}

func TestDataIsInVolumes(t *testing.T) {
	services := load(t).Services
	for name, folder := range map[string]string{
		"kafka": *services["kafka"].Environment["KAFKA_LOG_DIRS"], "clickhouse": "/var/lib/clickhouse", "grafana": "/var/lib/grafana",
	} {
		if !slices.ContainsFunc(services[name].Volumes, func(v types.ServiceVolumeConfig) bool {
			return v.Type == types.VolumeTypeVolume && v.Source != "" && v.Target == folder && !v.ReadOnly
		}) {
			t.Errorf("%s keeps %s in no named volume", name, folder)
		}
	}
}

func TestServicesWaitForWhatTheyUse(t *testing.T) {
	services := load(t).Services
	for name, needs := range map[string][]string{
		"clickhouse": {"setup"}, "collector": {"setup", "kafka", "clickhouse"}, "grafana": {"setup", "collector"}, "demo": {"kafka", "collector"},
	} {
		for _, other := range needs {
			want := types.ServiceConditionHealthy
			if other == "setup" {
				want = types.ServiceConditionCompletedSuccessfully
			}
			assert.Equal(t, want, services[name].DependsOn[other].Condition, name+" waits for "+other+" on")
		}
	}
}

// The plain processes bind loopback and share kafkatest's settings, which would hide these faults.
func TestWhatPlainProcessesCannotShow(t *testing.T) {
	services := load(t).Services
	collector := services["collector"]
	for _, port := range collector.Ports {
		assert.Contains(t, strings.Join(collector.Command, " "), "=0.0.0.0:"+strconv.Itoa(int(port.Target)))
	}
	assert.Contains(t, collector.Command, "--open=ingest,read", "serve would refuse those addresses")
	for _, name := range []string{"OFFSETS_TOPIC_REPLICATION_FACTOR", "TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "TRANSACTION_STATE_LOG_MIN_ISR"} {
		assert.Equal(t, new("1"), services["kafka"].Environment["KAFKA_"+name], "one broker needs KAFKA_%s=1", name)
	}
	assert.Equal(t, "Viewer", *services["grafana"].Environment["GF_AUTH_ANONYMOUS_ORG_ROLE"], "anyone's role in Grafana")
}

func TestVersionsAreTheTestedOnes(t *testing.T) {
	services := load(t).Services
	find := func(pattern, file string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(read(t, "..", file))[1]
	}
	for got, want := range map[string]string{
		services["kafka"].Image + " ":                                        ":" + find(`kafka_2.13</artifactId>\s*<version>(.*)<`, "test/kafkatest/pom.xml") + " ",
		services["clickhouse"].Image:                                         ":" + find(`libraryVersion = "([\d.]+)`, "internal/engine/library.go") + ".",
		*services["grafana"].Environment["GF_PLUGINS_PREINSTALL_SYNC"] + " ": "@" + find(`pluginVersion\W+([\d.]+)"`, "dashboards/panel.go") + " ",
		stages(t)[0].BaseName:                                                "golang:" + find(`\ngo (\d+\.\d+)`, "go.mod") + ".",
	} {
		assert.Contains(t, got, want)
	}
}
