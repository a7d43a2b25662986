package browsertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFaultsAreCaught(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer other.Close()
	dir := t.TempDir()
	t.Setenv(ScreenshotsVariable, dir)
	write := func(name, html string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(html), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}

	p := Open(t, write("sound.html", `<button onclick="this.textContent = 'clicked'">new</button>`), Dark)
	p.Click("button")
	p.Wait(`matchMedia("(prefers-color-scheme: dark)").matches`)
	p.Screenshot("sound")
	if text, faults := p.Text("button"), p.Faults(); text != "clicked" || len(faults) > 0 {
		t.Errorf("a sound page gives %q and %q", text, faults)
	}
	if png, err := os.ReadFile(filepath.Join(dir, "sound.png")); !strings.HasPrefix(string(png), "\x89PNG") {
		t.Errorf("no screenshot: %v", err)
	}

	p.Go(write("faulty.html", fmt.Sprintf(`<img src="%s/pixel"><script>console.error("one"); alert("two"); throw new Error("three")</script>`, other.URL)))
	faults := strings.Join(p.Faults(), "\n")
	for _, want := range []string{`console error: "one"`, "dialog: two", "three", "origin: " + other.URL} {
		if !strings.Contains(faults, want) {
			t.Errorf("no %q in\n%s", want, faults)
		}
	}
}
