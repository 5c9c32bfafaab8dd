package report

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

// A browser is one tab of headless Chromium, driven by the DevTools protocol over a pipe.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	session string
	calls   int64
	// events holds what the tab has reported, by method.
	events map[string][]gjson.Result
}

type params = map[string]any

func newBrowser(t *testing.T) *browser {
	t.Helper()
	lab.Need(t, "chromium")
	home, err := os.MkdirTemp("", "chromium") // its helpers write there for a moment after it has gone
	must(t, err)
	commands, in, err := os.Pipe()
	must(t, err)
	out, answers, err := os.Pipe()
	must(t, err)

	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	cmd := exec.CommandContext(ctx, "chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+home, "--hide-scrollbars",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), "HOME="+home, "TMPDIR="+home), []*os.File{commands, answers}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	must(t, cmd.Start())
	commands.Close()
	answers.Close()
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // it was killed
		in.Close()
		out.Close()
		os.RemoveAll(home)
	})

	b := &browser{t: t, in: in, out: bufio.NewReader(out), events: map[string][]gjson.Result{}}
	tab := b.call("Target.createTarget", params{"url": "about:blank"}).Get("targetId").String()
	b.session = b.call("Target.attachToTarget", params{"targetId": tab, "flatten": true}).Get("sessionId").String()
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil)
	}
	return b
}

func (b *browser) call(method string, p params) gjson.Result {
	b.t.Helper()
	b.calls++
	data, err := json.Marshal(struct {
		ID      int64  `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{b.calls, b.session, method, p})
	must(b.t, err)
	_, err = b.in.Write(append(data, 0))
	must(b.t, err)
	for {
		if message := b.receive(); message.Get("id").Int() == b.calls {
			if problem := message.Get("error").Raw + message.Get("result.exceptionDetails").Raw; problem != "" {
				b.t.Fatalf("%s %v: %s", method, p, problem)
			}
			return message.Get("result")
		}
	}
}

func (b *browser) receive() gjson.Result {
	text, err := b.out.ReadString(0)
	if err != nil {
		b.t.Fatalf("Chromium has gone: %v", err)
	}
	message := gjson.Parse(text)
	if method := message.Get("method").String(); method != "" {
		b.events[method] = append(b.events[method], message.Get("params"))
	}
	return message
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.show(1280, "light")
	clear(b.events)
	b.call("Page.navigate", params{"url": "file://" + path})
	for b.events["Page.loadEventFired"] == nil {
		b.receive()
	}
}

func (b *browser) show(width int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": 1300, "deviceScaleFactor": 1, "mobile": false})
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
}

// eval returns the value of a JavaScript expression, after the next frame is drawn.
func (b *browser) eval(format string, args ...any) gjson.Result {
	b.t.Helper()
	expression := "new Promise(requestAnimationFrame).then(() => " + fmt.Sprintf(format, args...) + ")"
	return b.call("Runtime.evaluate", params{"expression": expression, "returnByValue": true, "awaitPromise": true}).Get("result.value")
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.eval(`document.querySelector(%q).scrollIntoView({block: "center"})`, selector)
	box := b.eval(`document.querySelector(%q).getBoundingClientRect().toJSON()`, selector)
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{
			"type": event, "button": "left", "clickCount": 1,
			"x": box.Get("x").Float() + box.Get("width").Float()/2, "y": box.Get("y").Float() + box.Get("height").Float()/2,
		})
	}
}

// search replaces the filter's text, as typing would.
func (b *browser) search(text string) {
	b.t.Helper()
	b.click("#search")
	b.eval("document.activeElement.select()")
	b.call("Input.insertText", params{"text": text})
}

// screenshot saves a picture in $EETUNE_SCREENSHOTS, if that is set.
func (b *browser) screenshot(name string) {
	if dir := os.Getenv("EETUNE_SCREENSHOTS"); dir != "" {
		b.eval("scrollTo(0, 0)")
		picture, err := base64.StdEncoding.DecodeString(b.call("Page.captureScreenshot", nil).Get("data").String())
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
