package broker

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

func only(key kmsg.Key) []kmsg.Key { return []kmsg.Key{key} }

func TestOneFailureLeavesTheRestGoing(t *testing.T) {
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
		"configs denied": func(s schema.Stream) kfake.Fault {
			return kfake.Fault{Keys: only(kmsg.DescribeConfigs), Resource: s.Topic, Err: kerr.TopicAuthorizationFailed}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, fake := onFake(t)
			sick, well := r.reading(10), r.reading(10)
			r.restart(sick)
			f := fault(sick)
			f.Count = -1
			handle := fake.Fault(f)
			r.passes(1)
			logged := r.log.String()
			r.passes(1)
			r.wantCount(sick, 0)
			r.wantCount(well, 1)
			if !strings.Contains(logged, f.Err.Message) || r.log.String() != logged {
				t.Errorf("want %s logged in the first pass only, got:\n%s", f.Err.Message, &r.log)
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
	r.wantOffsets(s, schema.Sample{Gone: true})
}

func TestFailuresChangeNoSample(t *testing.T) {
	r, fake := onFake(t)
	s := r.stream(anHour)
	r.produce(s, 10, old)
	r.commit(s, 4)
	r.passes(1)
	r.wantOffsets(s, schema.Sample{Committed: 4, LogEnd: 10, ExpiringBelow: 10, Probed: true, NextRecord: 4})
	byTime := func(request kmsg.Request) bool {
		return request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp >= 0
	}
	for i, fault := range []kfake.Fault{
		{Keys: only(kmsg.ListGroups), TopLevel: true},
		{Keys: only(kmsg.OffsetFetch)},
		{Keys: only(kmsg.Metadata)},
		{Keys: only(kmsg.DescribeConfigs)},
		{Keys: only(kmsg.ListOffsets)},
		{Keys: only(kmsg.ListOffsets), When: byTime},
	} {
		fault.Count = -1
		handle := fake.Fault(fault)
		r.passes(1)
		handle.Remove()
		if handle.Hits() == 0 {
			t.Errorf("fault %d was never hit", i)
		}
		r.passes(1)
		r.wantCount(s, 1)
	}
	fake.Close()
	r.passes(1)
	r.wantCount(s, 1)
}

func TestUnreadableLogIsStillWarnedOf(t *testing.T) {
	r, fake := onFake(t)
	s := r.stream(anHour)
	r.produce(s, 1, old)
	r.commit(s, 0)
	fake.Fault(kfake.Fault{Keys: only(kmsg.Fetch), Err: kerr.TopicAuthorizationFailed, Count: -1})
	r.passes(1)
	r.wantOffsets(s, schema.Sample{LogEnd: 1, ExpiringBelow: 1})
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
	var got [][2]uint64
	for _, sample := range r.stored[s] {
		got = append(got, [2]uint64{sample.Committed, sample.LogStart})
	}
	if want := [][2]uint64{{1, 0}, {2, 0}, {4, 8}, {10, 8}}; !slices.Equal(got, want) {
		t.Errorf("commits and log starts: got %v, want %v", got, want)
	}
	if n := strings.Count(r.log.String(), "disk full"); n != 1 {
		t.Errorf("the refusal was logged %d times, want once", n)
	}
}

func TestPassOnlyReadsInBatchesAndInOrder(t *testing.T) {
	r, fake := onFake(t)
	for range 20 {
		r.reading(4)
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
			*kmsg.FindCoordinatorRequest, *kmsg.ApiVersionsRequest:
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
	// The nameless step is the search by time. Each step may go to all three brokers.
	want := []string{"start", "commits", "end", ""}
	if len(got) > 3*len(want) || !slices.Equal(slices.Compact(slices.Clone(got)), want) {
		t.Errorf("got requests %q, want %q at most once for each broker", got, want)
	}
}
