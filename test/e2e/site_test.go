package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// The clusters besides the shared broker.
const (
	// fragile is a real broker that forgets offsets after a minute, and that an incident kills.
	fragile = "fragile"
	// fake has no offsets topic, so it is polled.
	fake = "fake"
)

// stallLimit outlasts any wait that a loaded machine puts between two steps of a healthy incident.
const stallLimit = 20 * time.Second

// askInterval is short of the five seconds between two checkpoints, at which coverage changes.
const askInterval = 2 * time.Second

// site is one serve, and the clusters that it watches.
type site struct {
	serve   *serve
	brokers map[string][]string
	fragile *kafkatest.Broker
	// fragileTurn keeps the incident that kills that broker apart from the others' commits.
	fragileTurn sync.Mutex
	// prefix begins the name of each group and topic.
	prefix string
	// verdictFlags are those that check and import share with serve.
	verdictFlags []string

	// mu guards answers, and keeps questions away from serve while it restarts.
	mu      sync.Mutex
	answers map[string]answer
}

type answer struct {
	asked time.Time
	json  []byte
}

// stallSentinel is slower than any other stall. The watcher reports a wait each time that it has grown by a quarter.
var stallSentinel = incident{name: "stall sentinel", policy: fmt.Sprint("stall-after: ", stallLimit*4/3)}

func newSite(t *testing.T, incidents []incident) *site {
	t.Helper()
	inMemory, err := kfake.NewCluster(kfake.NumBrokers(3))
	must.Succeed(t, err)
	t.Cleanup(inMemory.Close)
	s := &site{prefix: kafkatest.Name("incident") + ".", answers: map[string]answer{}}
	s.fragile = kafkatest.Dedicated(t, kafkatest.Options{Properties: kafkatest.ShortOffsetsRetention})
	s.brokers = map[string][]string{schema.DefaultCluster: kafkatest.Brokers(t), fragile: s.fragile.Brokers(), fake: inMemory.ListenAddrs()}
	for _, cluster := range []string{schema.DefaultCluster, fragile} {
		// The first question about a group makes Kafka create the offsets topic.
		admin := kadm.NewClient(kafkatest.Client(t, s.brokers[cluster]))
		kafkatest.Eventually(t, "a coordinator", func() bool { return admin.FindGroupCoordinators(t.Context(), "any").Error() == nil })
	}

	config := rig.File(t, s.config(append(slices.Clip(incidents), stallSentinel)))
	s.verdictFlags = []string{"--config", config, "--stall-after", stallLimit.String()}
	s.serve = ownServe(t, append([]string{"--grace", "10s"}, s.verdictFlags...)...)
	rig.Await(t, "the watchers", func() string {
		var seen []string
		for _, w := range s.findings(t).Coverage.Clusters {
			seen = append(seen, fmt.Sprint(w.Cluster, " tailing ", w.SeesEveryCommit))
		}
		return difference(seen, []string{"default tailing true", "fragile tailing true", "fake tailing false"})
	})
	return s
}

func (s *site) config(incidents []incident) string {
	var groups, topics string
	for _, i := range incidents {
		if i.policy != "" {
			groups += fmt.Sprintf("  - {match: %q, cluster: %s, %s}\n", s.nameOf(i), cmp.Or(i.cluster, schema.DefaultCluster), i.policy)
		}
		if i.topicPolicy != "" {
			topics += fmt.Sprintf("  - {match: %q, %s}\n", s.nameOf(i), i.topicPolicy)
		}
	}
	return fmt.Sprintf(`clusters:
  - {name: default, include-groups: "%s*", exclude-topics: "*excluded-topic*"}
  - {name: fragile, brokers: %q}
  - {name: fake, brokers: %q, include-topics: "%[1]s*", exclude-groups: "*excluded-group*"}
groups:
%[4]stopics:
%s`, s.prefix, s.brokers[fragile][0], strings.Join(s.brokers[fake], ","), groups, topics)
}

// nameOf is the name of an incident's group, and of its topic.
func (s *site) nameOf(i incident) string {
	return s.prefix + strings.NewReplacer(" ", "-", "'", "", ",", "").Replace(i.name)
}

// ask gets an answer of the API from after the call began. Incidents that wait at once share it.
func (s *site) ask(t *testing.T, into any, path string) {
	t.Helper()
	called := time.Now()
	time.Sleep(time.Until(called.Truncate(askInterval).Add(askInterval)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.answers[path].asked.Before(called) {
		asked := time.Now()
		s.answers[path] = answer{asked, s.serve.get(t, path)}
	}
	must.Succeed(t, json.Unmarshal(s.answers[path].json, into))
}

func (s *site) findings(t *testing.T) (r report) {
	t.Helper()
	s.ask(t, &r, "findings?state=all&limit=1000")
	return r
}

func (s *site) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serve.restart()
}

// plantStall returns the wait for its report. By then, any stall that began before it is reported too.
func (s *site) plantStall(t *testing.T) (await func()) {
	t.Helper()
	sentinel := s.stage(t, stallSentinel)
	sentinel.history(1)
	sentinel.produce(1)
	return func() { sentinel.awaitFindings("stalled 1 warning confirmed no_members") }
}

func (s *site) awaitGrace(t *testing.T) {
	t.Helper()
	(&scenario{t: t, serve: s.serve}).awaitGrace()
}
