package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/test/must"
)

func TestDashboardsWritesGrafanasFiles(t *testing.T) {
	u := newUser(t)
	u.ok("dashboards", "--out", "grafana")
	written := strings.Fields(u.with("COMMITAUDIT_DATASOURCE_HOST=ch.internal").ok("dashboards", "--out", "grafana"))
	if len(written) != 9 {
		t.Errorf("it wrote %v", written)
	}
	for _, name := range written {
		if !u.has(name) {
			t.Errorf("%s is missing", name)
		}
	}
	source, err := os.ReadFile(filepath.Join(u.dir, "grafana", "provisioning", "datasources", "commitaudit.yaml"))
	must.Succeed(t, err)
	if !strings.Contains(string(source), `"host": "ch.internal"`) {
		t.Errorf("the second run left %s", source)
	}
	u.write("taken", "")
	if _, message := u.exits(exitError, "dashboards", "--out", "taken"); !strings.Contains(message, "taken: not a directory") {
		t.Errorf("got %q", message)
	}
}
