package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// The traffic itself runs in deploy/, on Apache Kafka.
func TestDemoTrafficReachesNoClusterByAccident(t *testing.T) {
	u := newUser(t)
	cluster := func(topics ...string) (address string, untouched func()) {
		options := []kfake.Opt{kfake.NumBrokers(1)}
		if len(topics) > 0 {
			options = append(options, kfake.SeedTopics(1, topics...))
		}
		fake := kfake.MustCluster(options...)
		t.Cleanup(fake.Close)
		client := kafkatest.Client(t, fake.ListenAddrs())
		return fake.ListenAddrs()[0], func() {
			t.Helper()
			now, err := kadm.NewClient(client).ListTopics(t.Context())
			must.Succeed(t, err)
			assert.ElementsMatch(t, topics, now.Names(), "the cluster's topics")
		}
	}

	empty, untouched := cluster()
	collector := "http://" + empty
	file := u.write("all.yaml", "traffic-to: "+empty+"\nspans-to: "+collector+"\nbrokers: "+empty+"\n")
	configured := u.with("COMMITAUDIT_CONFIG="+file, "COMMITAUDIT_TRAFFIC_TO="+empty, "COMMITAUDIT_SPANS_TO="+collector, "COMMITAUDIT_BROKERS="+empty)
	assert.Contains(t, configured.ok("demo"), "No findings for email")
	configured.fails("on the command line", "demo", "--spans-to", collector)
	configured.fails("on the command line", "demo", "--traffic-to", empty)
	configured.fails("on the command line", "demo", "--traffic-to=", "--spans-to", collector)
	u.fails("takes a URL", "demo", "--traffic-to", empty, "--spans-to", empty)
	u.fails("--serve has no effect", "demo", "--traffic-to", empty, "--spans-to", collector, "--serve")
	untouched()

	used, untouched := cluster("payments")
	u.fails(`in use, with topics such as "payments"`, "demo", "--traffic-to", used, "--spans-to", collector)
	untouched()
}
