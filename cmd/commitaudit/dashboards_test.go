package main

import (
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/internal/assert"
)

func TestDashboardsWritesGrafanasFiles(t *testing.T) {
	u := newUser(t)
	u.ok("dashboards", "--out", "grafana")
	written := strings.Fields(u.with("COMMITAUDIT_DATASOURCE_HOST=ch.internal").ok("dashboards", "--out", "grafana"))
	assert.Equal(t, "files written", len(written), 9)
	for _, name := range written {
		assert.Equal(t, name+" exists", u.has(name), true)
	}
	assert.Contains(t, u.read("grafana/provisioning/datasources/commitaudit.yaml"), `"host": "ch.internal"`)
	u.fails("taken: not a directory", "dashboards", "--out", u.write("taken", ""))
}
