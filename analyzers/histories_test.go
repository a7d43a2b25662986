package analyzers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestHistories(t *testing.T) {
	for _, kind := range Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			text, err := os.ReadFile(fmt.Sprintf("testdata/%s.txt", kind))
			must.Succeed(t, err)
			assert.Contains(t, string(text), fmt.Sprint("\n=> ", kind, " "), "no history gives this kind")
			for history := range strings.SplitSeq(strings.TrimPrefix(string(text), "# "), "\n# ") {
				parts := strings.Split(strings.TrimSpace(history), "\n=> ")
				title, steps, _ := strings.Cut(parts[0], "\n")
				t.Run(title, func(t *testing.T) {
					require.NotEqual(t, 1, len(parts), "no line with => says what to expect")
					play(strings.ReplaceAll(steps, "\n", ";")).expect(t, slices.DeleteFunc(parts[1:], func(line string) bool { return line == "nothing" })...)
				})
			}
		})
	}
}

// brief lists the findings that stand, as "kind offsets severity confidence cause", with any state but open.
func brief(findings []schema.Finding) []string {
	var lines []string
	for _, f := range findings {
		if f.State == schema.Open || f.State == schema.Recovered {
			lines = append(lines, strings.TrimSuffix(fmt.Sprint(f.Kind, " ", f.Ranges, " ", f.Severity, " ", f.Confidence, " ", f.Cause, " ", f.State), " open"))
		}
	}
	slices.Sort(lines)
	return lines
}

// expect judges the script at once, and then a step at a time with a restart after each.
func (s *script) expect(t *testing.T, want ...string) (live *service) {
	t.Helper()
	slices.Sort(want)
	findings := Check(s.config, s.whole()).Findings()
	assert.Equal(t, strings.Join(want, "\n"), strings.Join(brief(findings), "\n"), "at once")
	for _, f := range findings {
		assert.NotEmpty(t, f.Advice, f.Summary)
		assert.NotRegexp(t, `%!|  | \.`, f.Summary+f.Advice, "badly worded")
	}
	for _, s.config.SplitExtents = range []bool{true, false} {
		live = newService(t, s.config)
		live.receive(schema.Batch{WatchReports: s.whole().WatchReports})
		for _, batch := range s.batches {
			live.receive(batch)
			live.pass(time.Millisecond)
			live.checkpoint()
			live.crash()
		}
		live.pass(max(s.now.Sub(live.now), 0))
		live.pass(2 * s.config.Grace)
		assert.Equal(t, strings.Join(want, "\n"), strings.Join(brief(live.all()), "\n"), "a step at a time, with SplitExtents %t", s.config.SplitExtents)
	}
	return live
}
