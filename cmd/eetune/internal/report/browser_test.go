package report

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

// A browser is one tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu sync.Mutex
	// requests and problems are those of the page that is open.
	requests, problems []string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	lab.Need(t, "chromium")
	home, err := os.MkdirTemp("", "chromium") // its helpers write there for a moment after it has gone
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })

	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.UserDataDir(home),
		chromedp.Env("HOME="+home, "TMPDIR="+home), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-back-forward-cache", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b := &browser{t: t, ctx: ctx}
	must(t, chromedp.Listen(ctx, b.note))
	return b
}

func (b *browser) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	case *log.EventEntryAdded:
		b.problems = append(b.problems, event.Entry.Text)
	case *runtime.EventExceptionThrown:
		b.problems = append(b.problems, event.ExceptionDetails.Exception.Description)
	}
}

// expectQuiet checks that the page has asked for nothing but itself, and has neither failed nor met its own policy.
func (b *browser) expectQuiet() {
	b.t.Helper()
	if requests, problems := b.reported(); len(requests) != 1 || len(problems) > 0 {
		b.t.Errorf("the page asked for %q, and reported %q", requests, problems)
	}
}

func (b *browser) reported() (requests, problems []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests, problems, b.requests, b.problems = b.requests, b.problems, nil, nil
	return requests, problems
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// open shows a page from a file, as a user would.
func (b *browser) open(page []byte) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "page.html")
	must(b.t, os.WriteFile(path, page, 0o644))
	b.show(1280, "light")
	b.reported()
	b.do(chromedp.Navigate("file://" + path))
}

func (b *browser) show(width int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, 1300))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must(b.t, err)
}

// eval returns the value of a JavaScript expression, after the next frame is drawn.
func (b *browser) eval(format string, args ...any) gjson.Result {
	b.t.Helper()
	expression := "new Promise(requestAnimationFrame).then(() => " + fmt.Sprintf(format, args...) + ")"
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]byte](expression, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return gjson.ParseBytes(value)
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.eval(`document.querySelector(%q).scrollIntoView({block: "center"})`, selector) // clear of any sticky header
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// search replaces the filter's text, as typing would.
func (b *browser) search(text string) {
	b.t.Helper()
	b.click("#search")
	b.eval("document.activeElement.select()")
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	must(b.t, err)
}

// screenshot saves a picture in $EETUNE_SCREENSHOTS, if that is set.
func (b *browser) screenshot(name string) {
	if dir := os.Getenv("EETUNE_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hiddenText finds text that is off the page, or cut off by a box around it.
const hiddenText = `{
	const hidden = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
	for (let node; node = walker.nextNode();) {
		if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
		range.selectNode(node);
		const text = range.getBoundingClientRect();
		for (let box = node.parentElement; box; box = box.parentElement) {
			const clips = box === document.documentElement || getComputedStyle(box).overflowX !== "visible", edge = box.getBoundingClientRect();
			if (clips && (text.left < edge.left - 1 || text.right > edge.right + 1)) hidden.push(node.data);
		}
	}
	return hidden;
}`

// expectWhole checks, on a phone's screen and a laptop's, that these texts show, and that no text is cut.
func (b *browser) expectWhole(name string, texts ...string) {
	b.t.Helper()
	for _, width := range []int64{390, 1280} {
		b.show(width, "light")
		if hidden := b.eval(hiddenText).Array(); len(hidden) > 0 {
			b.t.Errorf("at %d pixels, %d texts are cut off, such as %q", width, len(hidden), hidden[0])
		}
		b.expectText("body", texts...)
		b.screenshot(fmt.Sprint(name, "-", width))
	}
}

// leaveAndReturn goes to another page and back. The page is then loaded again, and the browser may refill its fields.
func (b *browser) leaveAndReturn() {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.NavigateBack())
}
