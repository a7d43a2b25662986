package e2e

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// groupRow is a row of `groups`.
type groupRow struct {
	Cluster, Group, State, Coverage string
	Lag                             *uint64  `json:",string"`
	LagSeconds                      *float64 `json:"lag_seconds"`
	Partitions                      []schema.Coverage
}

// awaitGroup waits for the group's row, given as "state coverage lag N", or for there to be none.
func (s *staging) awaitGroup(want ...string) (row groupRow) {
	s.t.Helper()
	rig.Await(s.t, "the list of groups", func() string {
		var listed struct{ Groups []groupRow }
		s.site.ask(s.t, &listed, "groups")
		var got []string
		for _, g := range listed.Groups {
			if !s.owns(schema.Stream{Cluster: g.Cluster, Group: g.Group}) {
				continue
			}
			row = g
			lag := "unknown"
			if g.Lag != nil {
				lag = fmt.Sprint(*g.Lag)
			}
			if lag == "0" && (g.LagSeconds == nil || *g.LagSeconds != 0) {
				s.t.Fatalf("no record waits, and the lag in seconds is not 0: %+v", g.Partitions[0].Position)
			}
			got = append(got, fmt.Sprint(g.State, " ", g.Coverage, " lag ", lag))
		}
		return difference(got, want)
	})
	return row
}

func (s *staging) awaitMembers(n int) {
	s.t.Helper()
	rig.Await(s.t, "members", func() string {
		groups, err := s.admin.DescribeGroups(s.t.Context(), s.group)
		return rig.Unless(groups[s.group].State == "Stable" && len(groups[s.group].Members) == n, groups, err)
	})
}

// consumeUnaudited commits the next n records, and sends no spans.
func (s *staging) consumeUnaudited(n int) {
	s.t.Helper()
	client := kafkatest.Client(s.t, s.brokers, s.memberOptions(kgo.DisableAutoCommit())...)
	defer client.Close()
	must.Succeed(s.t, client.CommitRecords(s.t.Context(), kafkatest.Poll(s.t, client, n)...))
}

var groupIncidents = []incident{{
	name: "a group that sends no spans is moved forward", policy: patient, strict: true,
	play: func(s *staging) {
		s.produce(60)
		s.consumeUnaudited(10)
		s.awaitWatcher()
		s.moveOffset(50)
		s.awaitGroup("empty unaudited lag 10")
	},
}, {
	name: "auditing begins late", strict: true,
	play: func(s *staging) {
		s.produce(60)
		s.consumeUnaudited(50)
		s.join().consume(50, 59)
	},
	// The watcher saw the group's very first commit, so coverage lists what came before the spans.
	unverified: "0-49",
}, {
	name: "a group lags", policy: patient, strict: true,
	play: func(s *staging) {
		s.produceAged(10, 3*time.Hour)
		oldest := s.produceAged(5, time.Hour)
		s.produce(20)
		s.join(kgo.ClientID("laggard")).consume(0, 9)
		rig.Await(s.t, "the lag in seconds", func() string {
			row := s.awaitGroup("active audited lag 25")
			if owner := row.Partitions[0].Position.Owner; owner != (schema.Member{ClientID: "laggard", Host: "127.0.0.1"}) || row.LagSeconds == nil {
				return fmt.Sprintf("%+v", row.Partitions[0].Position)
			}
			return rig.Unless(time.Hour.Seconds() <= *row.LagSeconds && *row.LagSeconds <= time.Since(oldest).Seconds(), *row.LagSeconds)
		})
	},
}, {
	name: "a stalled group with a loss is deleted", policy: "stall-after: 2s",
	play: func(s *staging) {
		s.produce(20)
		s.join().poll(0, 9).done(0, 8).end(schema.Failed, 9, 9).commit(10).close()
		s.awaitFindings("lost 9 critical confirmed swallowed_failure", "stalled 10-19 warning confirmed no_members")
		s.deleteGroup()
		s.awaitGroup("gone audited lag unknown")
	},
	want: []string{"lost 9 critical confirmed swallowed_failure", "stalled 10-19 warning confirmed no_members resolved"},
}, {
	name: "a KIP-848 group is handed over", strict: true,
	play: func(s *staging) {
		s.history(10, kgo.ServerSideBalancer())
		s.produce(10)
		s.join(kgo.ServerSideBalancer(), kgo.ClientID("successor")).consume(10, 19)
		described, err := s.admin.DescribeConsumerGroups(s.t.Context(), s.group)
		must.Succeed(s.t, err)
		require.Len(s.t, described[s.group].Members, 1, "the group does not use the new protocol: %+v", described)
		rig.Await(s.t, "the owner", func() string {
			owner := s.awaitGroup("active audited lag 0").Partitions[0].Position.Owner
			return rig.Unless(owner.ClientID == "successor", owner)
		})
	},
}, {
	name: "a KIP-848 group is moved forward", policy: patient,
	play: resetForward(kgo.ServerSideBalancer()),
	want: []string{"skipped 10-49 critical confirmed operator_reset"},
}}
