package report

import (
	"embed"
	htmltemplate "html/template"
	"io"
	"regexp"
	"text/template"

	"github.com/commitaudit/commitaudit/internal/render"
)

// Format is a way to write a report.
type Format string

// The formats.
const (
	Text     Format = "text"
	Markdown Format = "markdown"
	JSON     Format = "json"
	HTML     Format = "html"
)

//go:embed templates
var files embed.FS

var functions = map[string]any{
	"clock": clock, "change": change, "number": render.Number[int],
	"records": func(n uint64) string { return render.Quantity(n, "record") }, "place": render.Place, "places": Gap.places,
	"sections": (*Report).sections, "deadlinesNote": (*Report).deadlinesNote, "timeLeft": (*Report).timeLeft, "literal": literal,
}

var (
	plain = template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.txt", "templates/*.md"))
	page  = htmltemplate.Must(htmltemplate.New("report.html").Funcs(functions).ParseFS(files, "templates/report.html"))
)

// Write writes the report. The HTML is one file that loads nothing and runs nothing.
func (r *Report) Write(w io.Writer, format Format) error {
	switch format {
	case JSON:
		return render.Indented(w, r)
	case HTML:
		return page.Execute(w, r)
	case Markdown:
		return plain.ExecuteTemplate(w, "report.md", r)
	}
	return plain.ExecuteTemplate(w, "report.txt", r)
}

// markup finds what can start markup inside a line of Markdown, or turn a word into a link.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~$@#]|:[^ 0-9]|(?i:www\\.)")

// literal keeps text from acting as Markdown.
func literal(text string) string {
	return markup.ReplaceAllStringFunc(text, func(found string) string {
		switch {
		case len(found) == 1:
			return `\` + found
		case found[0] == ':':
			return `\:` + literal(found[1:])
		}
		return found[:3] + `\.`
	})
}
