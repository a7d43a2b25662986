package stock

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

// scenario is a program on a topic of one partition, and what has to be found.
type scenario struct {
	name, program string
	records       int
	env           []string
	// runs is how often the program is started, if more than once.
	runs int
	// tombstones makes every fifth record one.
	tombstones bool
	// sampleEvery gives the records a trace context, of which one in so many is sampled.
	sampleEvery int

	// flags are those of each attempt.
	flags schema.Flags
	// finds is empty for a sound consumer with all its spans.
	finds schema.Kind
	// setting is what a blind spot's advice has to name.
	setting string
}

const (
	loopFlags  = schema.Stock | schema.HidesFailure | schema.EndsWithLoop
	kotelFlags = schema.Stock | schema.HidesFailure
	bootFlags  = schema.Stock | schema.HidesFailure | schema.BootSampled

	slow      = "WORK_MS=400"
	poison    = "POISON=5"
	unsampled = "MANAGEMENT_TRACING_SAMPLING_PROBABILITY=1.0"
	optIn     = "OTEL_SEMCONV_STABILITY_OPT_IN=messaging"
)

var scenarios = []scenario{
	{name: "boot-sound", program: "boot", records: 12, env: []string{unsampled}, flags: bootFlags},
	{name: "boot-dropped", program: "boot", records: 12, env: []string{unsampled, poison}, flags: bootFlags, finds: schema.Lost},
	{name: "boot3-sound", program: "boot3", records: 12, env: []string{unsampled}, flags: schema.Stock | schema.BootSampled},
	{name: "boot3-dropped", program: "boot3", records: 12, env: []string{unsampled, poison}, flags: schema.Stock | schema.BootSampled, finds: schema.Lost},
	{name: "boot-sampled", program: "boot", records: 200, flags: bootFlags, finds: schema.BlindSpot, setting: "management.tracing.sampling.probability"},
	{name: "java-sound", program: "java", records: 12, env: []string{slow}, flags: loopFlags},
	{name: "java-commit-first", program: "java", records: 12, env: []string{slow, "MODE=commit-first"}, flags: loopFlags, finds: schema.EarlyCommit},
	{name: "java-sampled", program: "java", records: 60, sampleEvery: 7, flags: loopFlags, finds: schema.BlindSpot, setting: "OTEL_TRACES_SAMPLER"},
	{name: "spring-dead-letter", program: "spring", records: 12, env: []string{poison, "MODE=dead-letter"}, flags: schema.Stock},
	{name: "spring-dropped", program: "spring", records: 12, env: []string{poison}, flags: schema.Stock, finds: schema.Lost},
	{name: "spring-batch", program: "spring", records: 12, env: []string{optIn, "MODE=batch"}, sampleEvery: 1, flags: schema.Stock},
	{name: "python-sound", program: "python", records: 22, tombstones: true, flags: loopFlags},
	{name: "python-forgetful", program: "python", records: 22, tombstones: true, env: []string{"MODE=forgetful"}, runs: 2, flags: loopFlags, finds: schema.Duplicate},
	{name: "node-sound", program: "node", records: 12, flags: schema.Stock},
	{name: "node-dropped", program: "node", records: 12, env: []string{poison}, flags: schema.Stock, finds: schema.Lost},
	{name: "kotel-sound", program: "kotel", records: 12, env: []string{slow}, flags: kotelFlags},
	{name: "kotel-commit-first", program: "kotel", records: 12, env: []string{slow, "MODE=commit-first"}, flags: kotelFlags, finds: schema.EarlyCommit},
}

func (s *scenario) isTombstone(offset uint64) bool { return s.tombstones && offset%5 == 3 }

// traceable is the records that the program began, and that its instrumentation makes a span for if it samples them.
func (s *scenario) traceable(l ledger) schema.Ranges {
	return l.where("begin", func(e entry) bool { return !s.isTombstone(e.offset) })
}

// judge sets the findings against the ledger. traced is the records that some span names.
func (s *scenario) judge(t *testing.T, l ledger, traced schema.Ranges, findings []schema.Finding) {
	t.Helper()
	faults := map[schema.Kind]schema.Ranges{
		schema.EarlyCommit: l.begunAfterCommit(0), schema.Lost: l.dropped(), schema.Duplicate: l.repeated(),
		schema.BlindSpot: s.traceable(l).Subtract(traced),
	}
	for kind, records := range faults {
		require.Equal(t, kind == s.finds, len(records) > 0, "the program did not behave as meant: its ledger has %s for [%v]", kind, records)
	}

	may := faults[s.finds]
	sure := may.Intersect(s.traceable(l))
	switch s.finds {
	case schema.EarlyCommit:
		// A record begun just after its commit cannot be told from clocks that disagree.
		sure = l.begunAfterCommit(surelyLate)
	case schema.BlindSpot:
		// Records before the first span may be older than the audit.
		sure = sure.Subtract(schema.SetOf(schema.Range{End: traced.Hull().Start}))
	}
	var found schema.Ranges
	for _, f := range findings {
		found = found.Union(f.Ranges)
		if f.Kind != s.finds || f.State != schema.Open || !strings.Contains(f.Advice, s.setting) {
			t.Errorf("unexpected finding: %+v", f)
		}
	}
	if s.finds != "" {
		assert.Len(t, findings, 1)
		assert.NotEmpty(t, sure, "records that have to be found")
	}
	assert.Empty(t, sure.Subtract(found), "records that the findings miss")
	assert.Empty(t, found.Subtract(may), "records that the findings wrongly name")
}
