package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

var (
	recipe = regexp.MustCompile("(?s)\n## ([^\n]+)\n[^#]*?```sh\ncommitaudit ([^\"]+)\"([^\"]+)\"\n```")
	// shellActs finds what a shell would change between double quotes.
	shellActs = regexp.MustCompile("[$`\\\\]|![^=]")
)

func TestCookbook(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	// The comments give the second after noon.
	billing := newScript("billing", noon).
		poll(0, 10).process(0, 10, "ok").commit(10).                                                                                   // 0-2
		poll(10, 20).process(10, 14, "ok").                                                                                            // 3-4, and then it dies
		by("worker-2").poll(10, 20).process(10, 17, "ok").                                                                             // 5-6
		process(17, 19, "failed").process(17, 18, "failed").process(17, 18, "ok").                                                     // 7-9
		process(19, 20, "dead_lettered").commit(20).poll(20, 25).process(20, 25, "ok").                                                // 10-13
		span(schema.OperationSettle, object{"key": schema.AttrCommitOffset, "value": integer(25)}, text(schema.AttrOutcome, "failed")) // 14
	earlier := newScript("billing", noon.Add(-48*time.Hour)).by("worker-0").poll(0, 2).process(0, 1, "ok").process(0, 1, "ok").process(1, 2, "dead_lettered").commit(2)
	spans := billing.String() + strings.ReplaceAll(earlier.String(), "orders", "refunds") + sound("shipping") + losing("email", time.Now().Add(-time.Hour))
	u.ok("import", u.write("spans", strings.ReplaceAll(spans, "host-of-worker", "node")))

	each := func(prefix, offsets, suffix string) string {
		return prefix + strings.ReplaceAll(offsets, " ", suffix+"\n"+prefix) + suffix
	}
	answers := map[string]string{
		"What was in flight when this host died?":         each("billing|orders|0|", "14 15 16 17 18 19", ""),
		"What had this host processed and not committed?": each("", "10 11 12 13", ""),
		"Which records ran twice during this deploy?":     each("orders|0|", "10 11 12 13", "|2|[node-1 node-2]"),
		"What did this commit cover?":                     each("", "10 11 12 13 14 15 16 17", "|ok|done") + "\n18|failed|not done\n19|dead_lettered|done",
		"Which offsets are lost or skipped?":              "orders|0|lost|probable|18|19", // worker-1 had it too, and its last spans may be missing.
		"Who had this partition, and when?": "worker-1|node-1|2025-03-01T12:00:00Z|2025-03-01T12:00:04Z|0|20\n" +
			"worker-2|node-2|2025-03-01T12:00:05Z|2025-03-01T12:00:13Z|10|25",
		"Which records failed the most?":                           "orders|0|17|2|ok\norders|0|18|1|failed",
		"What was dead-lettered that day?":                         "billing|orders|0|19|20|node-2",
		"Which records took longest, from first delivery to done?": "orders|0|19|7000\norders|0|17|6000\norders|0|14|3000",
		"Which commits failed, or got no answer?":                  "2025-03-01T12:00:14Z|billing|orders|0|25|failed|node-2",
		"Which records does this trace belong to?":                 "orders|0|process|17|19|failed",
		"Which hosts are behind the recent findings?":              "node-1|lost|1|3",
	}
	doc, err := os.ReadFile("../../docs/guides/cookbook.md")
	must.Succeed(t, err)
	recipes := recipe.FindAllStringSubmatch(string(doc), -1)
	assert.Len(t, recipes, len(answers), "recipes")
	assert.Equal(t, len(answers), strings.Count(string(doc), "\ncommitaudit "), "commands")
	for _, found := range recipes {
		question, flags, query := found[1], strings.Fields(found[2]), found[3]
		assert.Equal(t, answers[question], u.rows(append(flags, query)...), question)
		assert.Empty(t, shellActs.FindString(query), "changed by a shell")
	}
}
