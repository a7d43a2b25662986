package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDashboardsWritesGrafanasFiles(t *testing.T) {
	u := newUser(t)
	u.ok("dashboards", "--out", "grafana")
	written := strings.Fields(u.with("COMMITAUDIT_DATASOURCE_HOST=ch.internal").ok("dashboards", "--out", "grafana"))
	assert.Len(t, written, 9, "files written")
	for _, name := range written {
		assert.True(t, u.has(name), name+" exists")
	}
	assert.Contains(t, u.read("grafana/provisioning/datasources/commitaudit.yaml"), `"host": "ch.internal"`)
	u.fails("taken: not a directory", "dashboards", "--out", u.write("taken", ""))
}
