package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func only(key kmsg.Key) []kmsg.Key { return []kmsg.Key{key} }

func TestOneFailureLeavesTheRestGoing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(schema.Stream) kfake.Fault{
		"group denied": func(s schema.Stream) kfake.Fault {
			return kfake.Fault{Group: s.Group, Err: kerr.GroupAuthorizationFailed}
		},
		"coordinator loading": func(s schema.Stream) kfake.Fault {
			return kfake.Fault{Keys: only(kmsg.OffsetFetch), Group: s.Group, Err: kerr.CoordinatorLoadInProgress}
		},
		"topic denied": func(s schema.Stream) kfake.Fault {
			return kfake.Fault{Topic: s.Topic, Err: kerr.TopicAuthorizationFailed}
		},
		"leader moving": func(s schema.Stream) kfake.Fault {
			return kfake.Fault{Keys: only(kmsg.ListOffsets), Topic: s.Topic, Err: kerr.NotLeaderForPartition}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, fake := onFake(t)
			sick, well := r.reading(10), r.reading(10)
			r.config.Known = []schema.Sample{{Stream: sick, At: 1}}
			r.restart()
			f := fault(sick)
			f.Count = -1
			handle := fake.Fault(f)
			r.passes(1)
			logged := r.log.String()
			r.passes(1)
			r.wantCount(sick, 0)
			r.wantCount(well, 1)
			if strings.Count(logged, "\n") != 1 || r.log.String() != logged || len(r.report().Problems) != 1 {
				t.Errorf("want %s logged once, in the first pass, got:\n%s", f.Err.Message, &r.log)
			}
			handle.Remove()
			r.await(sick, "recovery", func(s schema.Sample) bool { return s.Committed == 10 })
			r.wantCount(sick, 1)
		})
	}
}

func TestOffsetsThatAreHiddenAreNotGone(t *testing.T) {
	r, fake := onFake(t)
	s := r.reading(10)
	r.passes(1)
	// For a denied topic Kafka answers as if the group had no offsets there.
	r.deleteGroup(s)
	denial := fake.Fault(kfake.Fault{Topic: s.Topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
	r.passes(2)
	r.wantCount(s, 1)
	denial.Remove()
	r.passes(1)
	r.wantOffsets(s, schema.Sample{Gone: schema.OffsetsDeleted, LogEnd: 10})
}

func TestFailuresChangeNoSample(t *testing.T) {
	r, fake := onFake(t)
	s := r.stream(anHour)
	r.produce(s, 10, old)
	member := r.join(s)
	r.commitAs(member, s, 10)
	r.passes(1)
	for i, fault := range []kfake.Fault{
		{Keys: only(kmsg.ListGroups), TopLevel: true},
		{Keys: only(kmsg.OffsetFetch)},
		{Keys: only(kmsg.Metadata)},
		{Keys: only(kmsg.DescribeConfigs)},
		{Keys: only(kmsg.ListOffsets)},
		{Keys: only(kmsg.DescribeGroups)},
	} {
		fault.Count = -1
		handle := fake.Fault(fault)
		r.passes(1)
		handle.Remove()
		assert.NotZero(t, handle.Hits(), "fault %d was never hit", i)
		r.passes(1)
		r.wantCount(s, 1)
	}
	member.Close()
	fake.Close()
	r.passes(1)
	r.wantCount(s, 1)
	assert.NotNil(t, r.report().Problems, "the watch report hides the outage")
}

func TestRefusedSamplesAreResentUpToTheLimit(t *testing.T) {
	r, _ := onFake(t)
	s := r.reading(0)
	r.watcher.outbox.limit = 2
	r.refusal = errors.New("disk full")
	for _, at := range []int64{1, 2, 3, 4} {
		r.commit(s, at)
		r.passes(1)
	}
	r.deleteBelow(s, 8)
	r.passes(1)
	r.commit(s, 10)
	r.passes(1)
	r.refusal = nil
	r.passes(3)
	r.wantCommits(s, "2* 3* 4* 10*")
	var got [][2]uint64
	for _, sample := range r.stored[s] {
		got = append(got, [2]uint64{sample.Committed, sample.LogStart})
	}
	assert.Equal(t, [][2]uint64{{1, 0}, {2, 0}, {4, 8}, {10, 8}}, got, "commits and log starts")
	assert.Equal(t, 1, strings.Count(r.log.String(), "disk full"), "log:\n%s", &r.log)
}

func TestPassOnlyReadsInBatchesAndInOrder(t *testing.T) {
	r, fake := onFake(t)
	for range 20 {
		r.reading(10)
	}
	r.client.Close()
	r.passes(2)
	steps := make(chan string, 1000)
	fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		switch request := request.(type) {
		case *kmsg.ListOffsetsRequest:
			steps <- map[int64]string{logStart: "start", logEnd: "end"}[request.Topics[0].Partitions[0].Timestamp]
		case *kmsg.OffsetFetchRequest:
			steps <- "commits"
		case *kmsg.MetadataRequest, *kmsg.ListGroupsRequest, *kmsg.DescribeConfigsRequest,
			*kmsg.DescribeGroupsRequest, *kmsg.FindCoordinatorRequest, *kmsg.ApiVersionsRequest:
		default:
			steps <- kmsg.NameForKey(request.Key())
		}
		return nil, nil, false
	})
	r.passes(1)
	var got []string
	for len(steps) > 0 {
		got = append(got, <-steps)
	}
	// Each step may go to all three brokers, and the end is read at both isolation levels.
	want := []string{"start", "commits", "end"}
	assert.Equal(t, want, slices.Compact(slices.Clone(got)))
	assert.LessOrEqual(t, len(got), 3*(len(want)+1), "want each at most once for each broker: %q", got)
}

func TestEachMissingACLIsNamedAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Dedicated(t, kafkatest.Options{Authorizer: true})
	r := newRig(t, broker.Brokers())
	s := r.stream(map[string]string{"retention.bytes": "5000000"})
	r.produce(s, 10, 0)
	r.commit(s, 4)
	r.config.Brokers = broker.SASLBrokers()
	r.config.Client = []kgo.Opt{kgo.SASL(plain.Auth{User: kafkatest.User, Pass: kafkatest.Password}.AsMechanism())}
	r.config.Known = []schema.Sample{{Stream: s, At: 1}}
	r.restart()

	const describe, configs, read = kadm.OpDescribe, kadm.OpDescribeConfigs, kadm.OpRead
	acl := func(operation, kind, name string) string { return fmt.Sprintf("%s on %s %q", operation, kind, name) }
	var (
		group, topic    = acl("Describe", "Group", s.Group), acl("Describe", "Topic", s.Topic)
		settings, log   = acl("DescribeConfigs", "Topic", s.Topic), acl("Read", "Topic", s.Topic)
		offsets         = acl("Read", "Topic", offsetsTopic)
		sizes, retained = acl("Describe", "Cluster", "kafka-cluster"), acl("DescribeConfigs", "Cluster", "kafka-cluster")
	)
	grant := func(acls *kadm.ACLBuilder, operation kadm.ACLOperation, missing ...string) {
		t.Helper()
		if acls != nil {
			created, err := r.admin.CreateACLs(t.Context(),
				acls.Allow("User:"+kafkatest.User).Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral))
			must.Succeed(r, err)
			must.Succeed(r, created[0].Err)
		}
		slices.Sort(missing)
		kafkatest.Eventually(t, fmt.Sprint("only these to be missing: ", missing), func() bool {
			r.advance(retryDenied)
			r.passes(1)
			var named []string
			for _, problem := range r.report().Problems {
				_, name, _ := strings.Cut(problem, "missing ACL: ")
				named = append(named, name)
			}
			slices.Sort(named)
			return slices.Equal(named, missing)
		})
	}
	grant(nil, describe, group, topic, offsets, retained)
	grant(kadm.NewACLs().Groups(s.Group), describe, topic, offsets, retained)
	r.wantCount(s, 0)
	grant(kadm.NewACLs().Topics(s.Topic), describe, settings, log, offsets, retained)
	r.wantOffsets(s, schema.Sample{Committed: 4, LogEnd: 10})
	if got := r.last(s); got.Settings != nil || got.Members != schema.Manual || got.OffsetsExpireAt != -1 || r.report().SeesEveryCommit {
		t.Errorf("got %+v and %+v, want no settings, expiry or commit feed", got, r.report())
	}
	grant(kadm.NewACLs().Topics(s.Topic), configs, log, offsets, retained, sizes)
	grant(kadm.NewACLs().Topics(s.Topic), read, offsets, retained, sizes)
	grant(kadm.NewACLs().Topics(offsetsTopic), read, retained, sizes)
	grant(kadm.NewACLs().Clusters(), configs, sizes)
	grant(kadm.NewACLs().Clusters(), describe)
	if got := r.last(s); got.Settings == nil || !got.Probed || got.LogBytes == 0 || got.OffsetsExpireAt <= 0 || !r.report().SeesEveryCommit {
		t.Errorf("got %+v and %+v, want everything", got, r.report())
	}
	assert.Equal(t, 7, strings.Count(r.log.String(), "missing ACL"), "want each ACL logged once:\n%s", &r.log)

	dead := r.stream(anHour)
	r.askCopies([]schema.Place{placeOf(dead)}, s)
	grant(nil, describe, acl("Describe", "Topic", dead.Topic))
	r.passes(2)
	r.wantCopies(s, "")
	grant(kadm.NewACLs().Topics(dead.Topic), describe, acl("DescribeConfigs", "Topic", dead.Topic))
	r.wantCopies(s, "0 from 0")
	grant(kadm.NewACLs().Topics(dead.Topic), configs)
	r.wantCopies(s, "0 from 0 for 1h0m0s")
}
