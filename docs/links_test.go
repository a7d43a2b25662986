package docs

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// punctuation is what GitHub leaves out of a heading's anchor.
var punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)

func readPage(t *testing.T, path string) (links []string, anchors map[string]bool) {
	t.Helper()
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	anchors = map[string]bool{}
	page := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(page, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			links = append(links, string(node.Destination))
		case *ast.Image:
			links = append(links, string(node.Destination))
		case *ast.Heading:
			title := strings.ToLower(string(node.Lines().Value(source)))
			name := strings.ReplaceAll(punctuation.ReplaceAllString(title, ""), " ", "-")
			anchor := name
			for repeat := 1; anchors[anchor]; repeat++ {
				anchor = fmt.Sprint(name, "-", repeat)
			}
			anchors[anchor] = true
		}
		return ast.WalkContinue, nil
	})
	return links, anchors
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	pages := []string{"../README.md", "../CHANGELOG.md"}
	for _, pattern := range []string{"*.md", "*/*.md", "../*/README.md", "../*/*/README.md"} {
		found, _ := filepath.Glob(pattern)
		pages = append(pages, found...)
	}
	checked := 0
	for _, page := range pages {
		links, _ := readPage(t, page)
		for _, link := range links {
			to, err := url.Parse(link)
			if err != nil {
				t.Errorf("%s: %v", page, err)
				continue
			}
			if to.IsAbs() {
				continue
			}
			checked++
			target := page
			if to.Path != "" {
				target = filepath.Join(filepath.Dir(page), to.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link)
			} else if to.Fragment != "" {
				_, anchors := readPage(t, target)
				assert.True(t, anchors[to.Fragment], "%s links to %s, which has no such heading", page, link)
			}
		}
	}
	assert.NotZero(t, checked, "found no links")
}
