package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// grace is long enough for a loaded machine to export spans in.
const grace = "5s"

// A serve watches only its own tests' groups on the shared broker, which spares it the work of the others.
const (
	sharedGroups, sharedClusters = "shared", "clusters: [{name: default, exclude-groups: [own-*, incident-*]}]\n"
	ownGroups, ownClusters       = "own", "clusters: [{name: default, include-groups: own-*}]\n"
)

// serve is a `commitaudit serve` that watches the shared broker.
type serve struct {
	*rig.Serve
	// groups begins the names of its groups.
	groups string
}

// newServe's flags come last, and so replace the usual ones.
func newServe(t testing.TB, config string, flags ...string) *rig.Serve {
	t.Helper()
	dir := t.TempDir()
	usual := []string{"--data", dir, "--config", rig.File(t, config), "--brokers", kafkatest.Brokers(t)[0], "--grace", grace, "--sample-interval", "1s"}
	s := rig.NewServe(t, append(usual, flags...)...)
	s.Dir = dir
	return s
}

var shared = rig.Shared(func(t testing.TB) *rig.Serve { return newServe(t, sharedClusters).Start() })

// sharedServe is for the tests that never stop it.
func sharedServe(t *testing.T) *serve { return &serve{shared(t), sharedGroups} }

func ownServe(t *testing.T, flags ...string) *serve {
	t.Helper()
	s := newServe(t, ownClusters, flags...).Start()
	t.Cleanup(s.Stop)
	return &serve{s, ownGroups}
}

func (s *serve) restart() {
	s.Stop()
	s.Start()
}

// awaitFinding reads the log, which costs serve nothing. A finding is logged once it is stored.
func (s *serve) awaitFinding(t *testing.T, group string, kind schema.Kind) {
	t.Helper()
	announced := regexp.MustCompile(fmt.Sprintf(`kind=%s severity=\S+ state=open group=%s `, kind, group))
	rig.Await(t, "a finding", func() string { return rig.Unless(announced.MatchString(s.Log()), announced) })
}

// ask runs a command on the store, and decodes its JSON into answer.
func (s *serve) ask(t *testing.T, answer any, args ...string) {
	t.Helper()
	rig.Decode(t, answer, append(args, "--data", s.Dir)...)
}

// get returns an answer of the API, which is cheaper to poll than a command.
func (s *serve) get(t *testing.T, path string) []byte {
	t.Helper()
	status, body, err := s.Request(t.Context(), "http://"+s.HTTP+"/api/v1/"+path, "", nil)
	must.Succeed(t, err)
	require.Equal(t, http.StatusOK, status, "%s", body)
	return body
}

// awaitReport polls a group's findings until done accepts them.
func (s *serve) awaitReport(t *testing.T, what, group string, done func(report) bool) (r report) {
	t.Helper()
	slowly(t, what, func() bool {
		r = report{}
		must.Succeed(t, json.Unmarshal(s.get(t, "findings?group="+group), &r))
		return done(r)
	})
	return r
}

// report is the JSON of `findings` and `demo`.
type report struct {
	Findings []schema.Finding
	Coverage struct {
		Streams  []schema.Coverage
		Clusters []schema.WatchReport
	}
}

func (s *serve) findings(t *testing.T, group string, flags ...string) (r report) {
	t.Helper()
	s.ask(t, &r, append([]string{"findings", "--group", group}, flags...)...)
	return r
}

// records is the set that the findings of these kinds name.
func (r report) records(kinds ...schema.Kind) set {
	return r.recordsWhere(func(f schema.Finding) bool { return slices.Contains(kinds, f.Kind) })
}

func (r report) recordsWhere(picks func(schema.Finding) bool) set {
	all := set{}
	for _, f := range r.Findings {
		if picks(f) {
			all.add(f.Partition, f.Ranges)
		}
	}
	return all
}

func (r report) unverified() set {
	all := set{}
	for _, c := range r.Coverage.Streams {
		all.add(c.Partition, c.UnverifiedRanges)
	}
	return all
}

// requireOnly fails the test on a finding of any other kind.
func (r report) requireOnly(t *testing.T, kinds ...schema.Kind) {
	t.Helper()
	for _, f := range r.Findings {
		assert.Contains(t, kinds, f.Kind, "unexpected finding: %+v", f)
	}
}
