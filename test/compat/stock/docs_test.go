package stock

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestTheManualListsEveryDialect(t *testing.T) {
	page, err := os.ReadFile("../../../docs/guides/stock.md")
	must.Succeed(t, err)
	for _, d := range otlp.Dialects {
		var kinds []string
		for _, kind := range d.Verdicts() {
			kinds = append(kinds, "`"+string(kind)+"`")
		}
		verdicts, group := strings.Join(kinds, ", "), "Yes"
		if verdicts == "" {
			verdicts = "None"
		} else if d.HidesFailure {
			verdicts += "¹"
		}
		if d.Keys.Group == "" {
			group = "No"
		}
		assert.Contains(t, string(page), fmt.Sprintf("| %s | %s | %s |", d.Name, verdicts, group))
	}
}
