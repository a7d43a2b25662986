package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"sync"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// guard collects what a page should never do.
type guard struct {
	mu     sync.Mutex
	home   url.URL
	faults []string
}

func (g *guard) allow(home *url.URL) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.home = *home
}

func (g *guard) failed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.faults) > 0
}

func (g *guard) take() (faults []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	faults, g.faults = g.faults, nil
	return faults
}

func (g *guard) see(ctx context.Context, event any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	add := func(format string, args ...any) { g.faults = append(g.faults, fmt.Sprintf(format, args...)) }
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		add("exception: %v", &chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails})
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" && len(e.Args) > 0 {
			add("console error: %s%s", e.Args[0].Value, e.Args[0].Description)
		}
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			add("logged error: %s %s", e.Entry.Text, e.Entry.URL)
		}
	case *page.EventJavascriptDialogOpening:
		add("dialog: %s", e.Message)
		// A listener may not wait for the browser, and the test has already failed.
		go func() { _, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{}) }()
	case *network.EventRequestWillBeSent:
		if !g.within(e.Request.URL) {
			add("request outside the page's origin: %s", e.Request.URL)
		}
	}
}

// within allows a file nothing but itself.
func (g *guard) within(address string) bool {
	to, err := url.Parse(address)
	return err == nil && (to.Scheme == "data" || to.Scheme == g.home.Scheme && to.Host == g.home.Host && (to.Scheme != "file" || to.Path == g.home.Path))
}
