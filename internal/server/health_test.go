package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

func TestAFailingAnalysisLeavesAReceiverInService(t *testing.T) {
	db, err := store.Open(t.Context(), enginetest.DSN(t))
	must.Succeed(t, err)
	defer db.Close()
	fault := errors.New("the analysis has a bug")
	for _, c := range []struct {
		roles  Roles
		passes []error
		want   string
	}{
		{nil, nil, "503 the analysis is not running\n"},
		{nil, []error{nil}, "200 ok\n"},
		{nil, []error{fault}, "200 the analysis is not running\n"},
		{nil, []error{fault, nil}, "200 ok\n"},
		{Roles{Analyze}, []error{nil, fault}, "503 the analysis is not running\n"},
		{Roles{Receive}, nil, "200 ok\n"},
	} {
		h := newHealth(db, c.roles)
		for _, err := range c.passes {
			h.passed(0, err)
		}
		answer := httptest.NewRecorder()
		h.handler().ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil))
		assert.Equal(t, c.want, fmt.Sprint(answer.Code, " ", answer.Body), fmt.Sprint("roles ", c.roles, " after ", c.passes))
	}
}
