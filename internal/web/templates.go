package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

var (
	//go:embed templates/*.html
	sources embed.FS
	//go:embed templates/style.css
	style string

	styleHash = sha256.Sum256([]byte(style))
	// policy lets the page use its own style, and nothing else.
	policy = "default-src 'none'; base-uri 'none'; img-src data:; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) + "'"
)

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"style":     func() template.CSS { return template.CSS(style) },
	"policy":    func() string { return policy },
	"plain":     render.Plain,
	"partition": func(s schema.Stream) string { return render.Plain(render.PartitionName(s)) },
	"left":      render.TimeLeft,
	"stamp":     stamp,
	"words":     func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
	"add":       func(a, b int) int { return a + b },
	"sub":       func(a, b int) int { return a - b },
	"half":      func(n int) int { return n / 2 },
	"ofGroup":   func(group string) string { return "?" + url.Values{"group": {group}}.Encode() },
	"count":     render.Number[uint64],
	"number":    render.Number[int],
	"names":     names,
	"at":        func(now time.Time, i *incident) any { return map[string]any{"Now": now, "I": i} },
}).ParseFS(sources, "templates/*.html"))

func (v view) write(w io.Writer) error { return templates.ExecuteTemplate(w, "page.html", v) }

func writeErrorPage(w io.Writer, message string) error {
	return view{Title: "Error", Now: time.Now(), Live: true, Error: message}.write(w)
}

func stamp(at time.Time) string { return at.UTC().Format(time.DateTime) }

// names lists the first few.
func names(most int, all []string) string {
	text := render.Plain(strings.Join(all[:min(len(all), most)], ", "))
	if len(all) > most {
		text += fmt.Sprintf(" and %d more", len(all)-most)
	}
	return text
}
