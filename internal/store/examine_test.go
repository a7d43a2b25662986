package store

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/test/must"
)

// Each account lacks one right, and the last lacks none. ClickHouse decides which of them can set a store up and analyze it.
func TestExamineNamesJustTheRightsThatServeNeeds(t *testing.T) {
	t.Parallel()
	rights := slices.Concat(servingRights, migratingRights)
	var users strings.Builder
	for lacking := range len(rights) + 1 {
		fmt.Fprintf(&users, "<u%d><password>p</password><profile>default</profile><grants>", lacking)
		for i, right := range rights {
			if !strings.Contains(right, " ON ") {
				right += fmt.Sprintf(" ON d%d.*", lacking)
			}
			if i != lacking {
				fmt.Fprintf(&users, "<query>GRANT %s</query>", right)
			}
		}
		fmt.Fprintf(&users, "</grants></u%d>", lacking)
	}
	server, err := engine.Open(t.Context(), engine.Options{
		Dir: t.TempDir(), UserOverrides: "<clickhouse><users>" + users.String() + "</users></clickhouse>",
		Overrides: "<clickhouse><access_control_improvements><table_engines_require_grant>true</table_engines_require_grant></access_control_improvements></clickhouse>",
	})
	must.Succeed(t, err)
	defer server.Close()
	owner := connect(t, server.DSN())

	serve := func(dsn string) error {
		s, err := Open(t.Context(), dsn)
		if err != nil {
			return err
		}
		defer s.Close()
		return s.Migrate(t.Context())
	}
	// A refused migration spends seconds between its retries.
	var trying sync.WaitGroup
	defer trying.Wait()
	for lacking := range len(rights) + 1 {
		execute(t, owner, fmt.Sprint("CREATE DATABASE d", lacking))
		dsn := must.Get(url.Parse(server.DSN()))
		dsn.User, dsn.Path = url.UserPassword(fmt.Sprint("u", lacking), "p"), fmt.Sprint("/d", lacking)
		want := rights[lacking:min(lacking+1, len(rights))]
		trying.Go(func() {
			condition, err := Examine(t.Context(), dsn.String(), func(*Store) error { return nil })
			if err != nil || !slices.Equal(condition.Denied, want) {
				t.Errorf("without %q: got %+v, %v", want, condition, err)
			}
			if err := serve(dsn.String()); (err == nil) != (len(want) == 0) {
				t.Errorf("without %q, setting the store up gave %v", want, err)
			} else if err != nil && slices.Contains(migratingRights, want[0]) && !strings.HasSuffix(err.Error(), "lacks these grants: "+want[0]) {
				t.Errorf("without %q, the error does not name it: %v", want, err)
			}
		})
	}
}
