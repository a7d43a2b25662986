package main

import (
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestTheKubernetesArgumentsServe(t *testing.T) {
	u := newUser(t)
	page, err := os.ReadFile("../../docs/guides/operations.md")
	must.Succeed(t, err)
	store := must.Get(url.Parse(enginetest.DSN(t)))
	password, _ := store.User.Password()
	u.write("clickhouse", password)
	u.write("ingest", ingestToken)
	u.write("read", readToken)
	here := strings.NewReplacer("/secrets/", "", "audit@clickhouse:9000/audit", store.User.Username()+"@"+store.Host+store.Path,
		":4317", ":0", ":4318", ":0", ":4380", ":0", "kafka:9092", "")
	var flags []string
	for _, argument := range regexp.MustCompile(`(?m)^ +- (--.*)$`).FindAllStringSubmatch(string(page), -1) {
		if flag := here.Replace(argument[1]); flag != "--brokers=" {
			flags = append(flags, flag)
		}
	}
	_, at := u.listenOn(flags...)
	eventually(t, "the readiness probe", func() bool { return answer(t, nil, "http://"+at[2]+"/readyz") == http.StatusOK })
	traces := "http://" + at[1] + "/v1/traces"
	assert.Equal(t, http.StatusUnauthorized, answer(t, nil, traces))
	assert.Equal(t, http.StatusOK, answer(t, nil, traces, "Authorization: Bearer "+ingestToken))
}
