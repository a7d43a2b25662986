package dashboards_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/dashboards"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestAnUnsetPasswordDoesNotOpenTheUser(t *testing.T) {
	user := strings.Replace(string(provision(t).files["clickhouse/grafana-user.xml"]), dashboards.PasswordVariable, "NEVER_SET", 1)
	server, err := openWithUser(t, user)
	if err == nil {
		must.Succeed(t, server.Close())
		t.Fatal("ClickHouse started, with a user that has no password")
	}
	assert.Contains(t, err.Error(), "must be specified for user "+dashboards.User)
}
