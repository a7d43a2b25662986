package analyzers

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/simulator"
)

func TestNoRuleChangesWhatItReads(t *testing.T) {
	var s *service
	readable := func(v *stream.View) []any {
		var state any
		must.Succeed(t, json.Unmarshal(must.Get(checkpoint.Encode(s.auditor.set.Era(v.Stream, v.Era))), &state))
		return []any{state, v.Policy, v.Now, v.Skew}
	}
	for _, k := range rules.Kinds {
		if judge := k.Rule; judge != nil {
			defer func() { k.Rule = judge }()
			k.Rule = func(v *stream.View, r rule.Report) {
				before := readable(v)
				judge(v, r)
				assert.Equal(t, before, readable(v), k.Name)
			}
		}
	}
	simulate(t, 10, 10, func(t *testing.T, history simulator.History) string {
		s = newService(t, production)
		batches, _ := decode(t, history.Requests(0))
		s.receive(batches...)
		s.pass(time.Second)
		s.pass(2 * time.Minute)
		return ""
	})
}
