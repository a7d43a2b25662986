package audittest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/audittest"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestExample(t *testing.T) { testConsumer(t) }

// failures is a test that keeps its errors.
type failures struct {
	testing.TB
	errors []string
}

func (f *failures) Error(args ...any)                 { f.errors = append(f.errors, fmt.Sprint(args...)) }
func (f *failures) Errorf(format string, args ...any) { f.Error(fmt.Sprintf(format, args...)) }

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		steps  string // of a consumer with one record
		policy schema.Policy
		want   string
	}{
		"sound":               {steps: "poll done commit close"},
		"early":               {steps: "poll commit done close", want: "committed past 7 before processing it"},
		"early by design":     {steps: "poll commit done close", policy: schema.Policy{AtMostOnce: true}},
		"never done":          {steps: "poll commit close", want: `lost in group "billing", topic "orders", partition 2: worker`},
		"lost and recovered":  {steps: "poll fail commit release poll done commit close"},
		"repeated":            {steps: "poll done release poll done commit close", want: "duplicate in group"},
		"repeated harmlessly": {steps: "poll done release poll done commit close", policy: schema.Policy{IdempotentSink: true}},
		"nothing consumed":    {steps: "close", want: "no record was seen"},
		"nothing committed":   {steps: "poll done close", want: "no commit was seen"},
		"still open":          {steps: "poll done commit flush", want: `"worker" is still open`},
	} {
		t.Run(name, func(t *testing.T) {
			audit := &audittest.Exporter{Policy: c.policy}
			play(t, audit, c.steps)
			got := failures{TB: t}
			audit.Check(&got)
			if len(got.errors) != min(len(c.want), 1) || !strings.Contains(strings.Join(got.errors, ""), c.want) {
				t.Errorf("got errors %q, want %q", got.errors, c.want)
			}
		})
	}
}

func play(t *testing.T, audit *audittest.Exporter, steps string) {
	r, err := recorder.New(recorder.Consumer{Group: "billing"}, recorder.Options{Exporter: audit, Instance: "worker"})
	must.Succeed(t, err)
	t.Cleanup(func() { r.Close() })
	at := recorder.Partition{Topic: "orders", ID: 2}
	for step := range strings.FieldsSeq(steps) {
		switch step {
		case "poll":
			r.Polled(at, 7, 7)
		case "done":
			r.Done(t.Context(), at, 7, schema.OK)
		case "fail":
			r.Done(t.Context(), at, 7, schema.Failed)
		case "commit":
			r.StartCommit(map[recorder.Partition]int64{at: 8}).End(recorder.Always(schema.OK))
		case "release":
			r.Release(at)
		case "flush":
			err = r.Flush(t.Context())
		case "close":
			err = r.Close()
		}
		must.Succeed(t, err)
	}
}
