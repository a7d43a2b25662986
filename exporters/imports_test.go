package exporters

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConsumersCompileInNoServerCodeAndNoOtherClient(t *testing.T) {
	t.Parallel()
	const module = "github.com/commitaudit/commitaudit/"
	for pattern, banned := range map[string][]string{
		"./recorder":     {"franz-go", "sarama", "kafka-go"},
		"./franzaudit":   {"sarama", "kafka-go"},
		"./saramaaudit":  {"pkg/kgo", "kafka-go"},
		"./kafkagoaudit": {"pkg/kgo", "sarama"},
	} {
		banned = append(banned, "clickhouse", "grafana")
		out, err := exec.Command("go", "list", "-deps", pattern).Output()
		require.NoError(t, err, "go list %s", pattern)
		packages := strings.Fields(string(out))
		require.Contains(t, packages, module+"schema", pattern)
		for _, name := range packages {
			ours, ok := strings.CutPrefix(name, module)
			if ok && ours != "schema" && !strings.HasPrefix(ours, "exporters") ||
				slices.ContainsFunc(banned, func(word string) bool { return strings.Contains(strings.ToLower(name), word) }) {
				t.Errorf("%s imports %s", pattern, name)
			}
		}
	}
}
