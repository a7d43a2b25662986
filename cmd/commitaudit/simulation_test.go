package main

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/simulator"
	"github.com/commitaudit/commitaudit/test/size"
)

// senders is how many requests a test has under way at once.
var senders = size.Pick(50, 400)

// simulation is many groups' histories, and their requests in one shuffled line, with resends.
type simulation struct {
	histories []simulator.History
	requests  []simulator.Request
}

var simulated = sync.OnceValue(func() (s simulation) {
	for seed := range size.Pick[uint64](120, 1200) {
		generate := simulator.Generate
		if seed%6 == 1 {
			generate = simulator.GenerateDetours
		}
		history := generate(seed)
		s.histories, s.requests = append(s.histories, history), append(s.requests, history.Requests(seed%5)...)
	}
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(s.requests), reflect.Swapper(s.requests))
	return s
})

func (s simulation) file() string {
	var file strings.Builder
	for _, request := range s.requests {
		file.Write(append(request.JSON(), '\n'))
	}
	return file.String()
}

// wrong tells how the findings differ from the truth, for each history where they do.
func (s simulation) wrong(result render.Audit) (diffs []string) {
	byGroup := map[string][]schema.Finding{}
	for _, f := range result.Findings {
		byGroup[f.Group] = append(byGroup[f.Group], f)
	}
	for _, history := range s.histories {
		var findings []schema.Finding
		for _, group := range history.Groups() {
			findings = append(findings, byGroup[group]...)
		}
		if diff := history.Diff(findings); diff != "" {
			diffs = append(diffs, diff)
		}
	}
	return diffs
}

func (s simulation) requireTruth(t *testing.T, result render.Audit) {
	t.Helper()
	if diffs := s.wrong(result); len(diffs) > 0 {
		t.Fatalf("%d of %d histories are judged wrongly:\n%s", len(diffs), len(s.histories), strings.Join(diffs[:min(len(diffs), 5)], ""))
	}
}

func TestCheckImportAndExportFindTheSimulatorsTruth(t *testing.T) {
	u, s := newUser(t), simulated()
	checked := u.audit("check", u.write("spans", s.file()), "--fail-on", "never")
	s.requireTruth(t, checked)
	imported := u.audit("import", "spans", "--data", "data")
	s.requireTruth(t, imported)
	// A long import takes several passes, and a finding that is revised keeps the widest times that it has had.
	for i := range min(len(imported.Findings), len(checked.Findings)) {
		if got, want := &imported.Findings[i], checked.Findings[i]; !got.FirstAt.After(want.FirstAt) && !got.LastAt.Before(want.LastAt) {
			got.FirstAt, got.LastAt = want.FirstAt, want.LastAt
		}
	}
	assert.Equal(t, checked, imported, "import and check give different answers")
	s.requireTruth(t, u.audit("check", u.write("export", u.ok("export", "--data", "data")), "--fail-on", "never"))
}

// send exports requests side by side, over each transport in turn. Once a number of them
// are acknowledged it calls interrupt, with others under way. It returns those not acknowledged.
func (s *service) send(requests []simulator.Request, after int, interrupt func()) (unacknowledged []simulator.Request) {
	conn := must.Get(grpc.NewClient(s.OTLPGRPC, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	export := func(ctx context.Context, i int) error {
		switch i % 3 {
		case 0:
			return s.Post(ctx, requests[i].Proto())
		case 1:
			return s.Post(ctx, requests[i].JSON())
		}
		var request tracepb.ExportTraceServiceRequest
		if err := proto.Unmarshal(requests[i].Proto(), &request); err != nil {
			return err
		}
		_, err := tracepb.NewTraceServiceClient(conn).Export(ctx, &request)
		return err
	}

	var next, count atomic.Int64
	var sending sync.WaitGroup
	var firstErr error
	var once sync.Once
	enough, interruptNow := context.WithTimeout(s.t.Context(), *rig.Patience)
	defer interruptNow()
	acknowledged := make([]bool, len(requests))
	for range senders {
		sending.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(requests); i = int(next.Add(1)) - 1 {
				if err := export(s.t.Context(), i); err != nil {
					once.Do(func() { firstErr = err })
					interruptNow()
					return
				}
				acknowledged[i] = true
				if count.Add(1) == int64(after) {
					interruptNow()
				}
			}
		})
	}
	<-enough.Done()
	require.ErrorIs(s.t, enough.Err(), context.Canceled, "too few acknowledgements")
	once.Do(func() {})
	must.Succeed(s.t, firstErr)
	interrupt()
	sending.Wait()
	for i, request := range requests {
		if !acknowledged[i] {
			unacknowledged = append(unacknowledged, request)
		}
	}
	return unacknowledged
}

func TestServeFindsTheSimulatorsTruthAcrossRestarts(t *testing.T) {
	u, s := newUser(t).with("COMMITAUDIT_DATA=data", "COMMITAUDIT_GRACE=1s"), simulated()
	rest := slices.Clone(s.requests)
	for _, end := range []func(*service){(*service).Kill, (*service).Stop, (*service).Kill, (*service).Stop} {
		running := u.serve()
		rest = running.send(rest, len(s.requests)/6, func() { end(running) })
		t.Logf("%d of %d requests are left", len(rest), len(s.requests))
	}
	last := u.serve()
	rest = last.send(rest, len(rest), func() {})
	require.Zero(t, len(rest), "requests were refused")
	// An import returns once all before it is judged. Only the grace is left to wait for then.
	u.ok("import", u.write("marker", sound("marker")))
	for deadline := time.Now().Add(*rig.Patience / 4); len(s.wrong(u.audit("findings"))) > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Second)
	}
	last.Stop()
	s.requireTruth(t, u.audit("findings"))
}
