package analyzers

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/test/must"
)

var update = flag.Bool("update", false, "writes the kinds into docs/findings.md")

func TestTheDocsDescribeTheKindsAsTheyAre(t *testing.T) {
	const path, marker = "../docs/findings.md", "<!-- `go test ./analyzers -run Docs -update` writes the rest of this page from the kinds' own files. -->\n"
	page := string(must.Get(os.ReadFile(path)))
	prose, _, _ := strings.Cut(page, marker)
	want := prose + marker + "\n## Kinds\n\n| Kind | Severity | Meaning |\n|---|---|---|\n"
	for _, k := range rules.Kinds {
		want += fmt.Sprintf("| [`%s`](#%[1]s) | %s | %s |\n", k.Name, k.Severity, k.Gist())
	}
	for _, k := range rules.Kinds {
		want += fmt.Sprintf("\n### `%s`\n\n%s", k.Name, k.Doc)
		if len(k.Excuses) > 0 {
			want += "\n\n" + k.Excused()
		}
		want += "\n\n| Cause | What happened |\n|---|---|\n"
		for _, cause := range k.Causes {
			want += fmt.Sprintf("| `%s` | %s |\n", cause.Name, cause.Doc)
		}
	}
	if *update {
		must.Succeed(t, os.WriteFile(path, []byte(want), 0o644))
	} else if page != want {
		t.Error("docs/findings.md is out of date: run this test with -update")
	}
}
