package analyzers

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/simulator"
)

func TestEveryKindIsCompleteAndHasAFileOfItsOwn(t *testing.T) {
	var listed, declared []string
	for _, k := range rules.Kinds {
		assert.NoError(t, k.Validate())
		listed = append(listed, string(k.Name)+".go")
	}
	for _, file := range must.Get(filepath.Glob("*.go")) {
		if !strings.HasSuffix(file, "_test.go") && strings.Contains(string(must.Get(os.ReadFile(file))), "= &rule.Kind{") {
			declared = append(declared, file)
		}
	}
	slices.Sort(listed)
	assert.Equal(t, declared, listed, "kinds.go should list the kinds that are declared")
}

func TestAnIncompleteKindIsRefused(t *testing.T) {
	for lack, spoil := range map[string]func(*rule.Kind){
		"a name":     func(k *rule.Kind) { k.Name = "" },
		"a severity": func(k *rule.Kind) { k.Severity = "" },
		"a Doc":      func(k *rule.Kind) { k.Doc = "" },
		"a rule":     func(k *rule.Kind) { k.Rule = nil },
		"a summary":  func(k *rule.Kind) { k.Summary = nil },
		"a cause":    func(k *rule.Kind) { k.Causes = nil },
		"advice":     func(k *rule.Kind) { k.Causes = []rule.Cause{{Name: "new", Doc: "New."}} },
	} {
		k := *lost
		spoil(&k)
		assert.ErrorContains(t, k.Validate(), lack)
	}
}

func TestTheOrderOfTheRulesDoesNotMatter(t *testing.T) {
	simulate(t, 60, 30, func(t *testing.T, history simulator.History) string {
		_, whole := decode(t, history.Requests(0))
		forwards := Check(production, whole).Findings()
		slices.Reverse(rules.Kinds)
		defer slices.Reverse(rules.Kinds)
		if backwards := Check(production, whole).Findings(); !reflect.DeepEqual(backwards, forwards) {
			return "reversed, they give " + strings.Join(brief(backwards), "; ")
		}
		return ""
	})
}

// Go itself keeps the engine from importing the kinds. Their names are in schema, though.
func TestTheEngineNamesNoKind(t *testing.T) {
	constants := regexp.MustCompile(`(\w+) +Kind = `).FindAllSubmatch(must.Get(os.ReadFile("../schema/finding.go")), -1)
	require.NotEmpty(t, constants)
	for _, file := range must.Get(filepath.Glob("internal/*/*.go")) {
		source := must.Get(os.ReadFile(file))
		for _, constant := range constants {
			if name := regexp.MustCompile(`schema\.` + string(constant[1]) + `\b`).Find(source); name != nil {
				t.Errorf("%s names %s", file, name)
			}
		}
	}
}

// Nothing tells a kill before a group's first dead letter from a swallowed failure.
func TestTheAdviceOnASwallowedFailureFitsAKillToo(t *testing.T) {
	live := play("a poll 0; a failed 0; a commit 1").expect(t, oneLoss)
	assert.Contains(t, live.all()[0].Advice, "acknowledged its dead letter")
	assert.Contains(t, live.all()[0].Advice, "kill")
}
