// Package browsertest opens pages in headless Chromium for tests. A test fails if
// its page logs an error, opens a dialog, or asks for anything outside its origin.
package browsertest

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/commitaudit/commitaudit/test/must"
)

// ScreenshotsVariable names the folder that Screenshot writes to.
const ScreenshotsVariable = "COMMITAUDIT_SCREENSHOTS"

// patience bounds each action.
const patience = 2 * time.Minute

// Scheme is a value of prefers-color-scheme.
type Scheme string

// The schemes.
const (
	Light Scheme = "light"
	Dark  Scheme = "dark"
)

// Page is the one tab of a browser that ends with its test.
type Page struct {
	t     testing.TB
	ctx   context.Context
	guard *guard
}

// Open starts a browser on a URL of 127.0.0.1, or on a file's path. Without
// Chromium the test is skipped, or fails if CI=true.
func Open(t testing.TB, location string, scheme Scheme) *Page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Chromium would otherwise start renderers for its own toolbar, and another for each navigation.
		chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess,RenderDocument,BackForwardCache"),
		chromedp.Flag("disable-field-trial-config", true), chromedp.Flag("disable-software-rasterizer", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	p := &Page{t: t, ctx: ctx, guard: &guard{}}
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		for _, fault := range p.Faults() {
			t.Error("browser:", fault)
		}
	})
	p.must("start Chromium", chromedp.Listen(ctx, func(event any) { p.guard.see(ctx, event) }))
	p.Resize(1280, 800)
	p.SetScheme(scheme)
	p.Go(location)
	return p
}

func findChromium(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	must.Have(t, "chromium on PATH", exec.ErrNotFound)
	return ""
}

// Go loads another URL or file, whose origin is then the only one allowed.
func (p *Page) Go(location string) {
	p.t.Helper()
	address, err := url.Parse(location)
	if filepath.IsAbs(location) {
		address, err = &url.URL{Scheme: "file", Path: location}, nil
	}
	p.must("parse "+location, err)
	p.guard.allow(address)
	run(p, "open "+location, chromedp.Navigate(address.String()))
}

// SetScheme switches between light and dark without a reload.
func (p *Page) SetScheme(scheme Scheme) {
	p.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: string(scheme)}}
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	p.must("set the scheme", err)
}

// Resize sets the viewport, which starts at 1280 by 800.
func (p *Page) Resize(width, height int64) {
	p.t.Helper()
	run(p, "resize", chromedp.EmulateViewport(width, height))
}

// Wait returns once a JavaScript expression is truthy.
func (p *Page) Wait(expression string) {
	p.t.Helper()
	// Evaluating from here outlasts a navigation, and is not subject to the page's policy on eval.
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		done, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if done {
			return
		}
		if time.Now().After(deadline) || p.guard.failed() {
			p.t.Fatalf("gave up waiting for %s (%v) on a page that says:\n%.3000s", expression, err, p.Text("body"))
		}
	}
}

// Text is the visible text of the first element that a CSS selector finds, once there is one.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return run(p, "read "+selector, chromedp.Text(chromedp.CSS(selector)))
}

// Click clicks the middle of the first element that a CSS selector finds, once it is visible.
func (p *Page) Click(selector string) {
	p.t.Helper()
	run(p, "click "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Press types keys, which may be those of chromedp's package kb, into the element that has the focus.
func (p *Page) Press(keys string) {
	p.t.Helper()
	run(p, "type", chromedp.KeyEvent(keys))
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	return run(p, "evaluate "+expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Screenshot saves the whole page as name.png, if ScreenshotsVariable is set.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	if dir := os.Getenv(ScreenshotsVariable); dir != "" {
		p.must("make the folder", os.MkdirAll(dir, 0o755))
		p.must("save the screenshot", os.WriteFile(filepath.Join(dir, name+".png"), run(p, "screenshot", chromedp.FullScreenshot(100)), 0o644))
	}
}

// Faults returns and forgets what would fail the test, for a test that expects some.
func (p *Page) Faults() []string { return p.guard.take() }

func run[T any](p *Page, what string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	p.must(what, err)
	return value
}

func (p *Page) must(what string, err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%s: %v", what, err)
	}
}
