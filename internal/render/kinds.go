package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/schema"
)

// Kinds lists the kinds of finding.
func Kinds(w io.Writer) error {
	rows := newGrid(w, Table, "kind", "severity", "meaning")
	for _, name := range analyzers.Kinds() {
		k := analyzers.Kind(name)
		rows.add(k.Name, k.Severity, k.Gist())
	}
	return rows.flush()
}

// Kind explains a kind of finding.
func Kind(w io.Writer, name schema.Kind) error {
	out, k := bufio.NewWriter(w), analyzers.Kind(name)
	fmt.Fprintf(out, "%s (%s)\n", k.Name, k.Severity)
	for text := range strings.SplitSeq(k.Doc+"\n\n"+k.Excused(), "\n\n") {
		fmt.Fprintln(out)
		paragraph(out, "", text)
	}
	for _, cause := range k.Causes {
		fmt.Fprintf(out, "\nCause: %s\n", cause.Name)
		paragraph(out, "  ", cause.Doc)
		paragraph(out, "  ", "Advice: "+k.Advice(cause, false))
	}
	return out.Flush()
}
