package lab

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// unavailable is why Main could not enter the lab.
var unavailable = errOutside

// Main runs the tests inside the lab's namespaces, or outside where it cannot
// enter them; there, ForTest skips. Use it as os.Exit(lab.Main(m)).
func Main(m interface{ Run() int }) int {
	unavailable = EnterForTests()
	return m.Run()
}

// EnterForTests is [Enter] for a TestMain. Under -short it stays outside.
func EnterForTests() error {
	// The lab's first process has other arguments, and never returns from Enter.
	if os.Args[0] != initName {
		if flag.Parse(); testing.Short() {
			return errors.New("-short leaves out the tests that need a target")
		}
	}
	return Enter()
}

// ForTest returns a lab that lasts as long as the test. Where none can run, it calls Missing.
func ForTest(tb testing.TB) *Lab {
	tb.Helper()
	if !inside() {
		Missing(tb, unavailable)
	}
	dir, err := os.MkdirTemp("", "lab") // tb.TempDir is too long for sockets
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { os.RemoveAll(dir) })
	l, err := New(dir)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(l.Close)
	return l
}

// MustStart starts a target that lasts as long as the test.
func (l *Lab) MustStart(tb testing.TB, spec Spec) *Target {
	tb.Helper()
	if spec.SlowClose {
		NeedPython27(tb)
		Need(tb, "cc")
	}
	if _, err := spec.tree(); spec.Systemd && err != nil {
		Missing(tb, err)
	}
	t, err := l.Start(spec)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(t.Stop)
	return t
}

// Setenv gives the test process itself the lab's variables, for the length of the test.
func (l *Lab) Setenv(tb testing.TB) {
	for _, entry := range l.Vars() {
		name, value, _ := strings.Cut(entry, "=")
		tb.Setenv(name, value)
	}
}

// MustSh is Sh for a script that must succeed.
func (t *Target) MustSh(tb testing.TB, script string) string {
	tb.Helper()
	out, err := t.Sh(script)
	if err != nil {
		tb.Fatalf("on %s: %s: %v\n%s", t.Name, script, err, out)
	}
	return out
}

// slowTool matches the programs that take a second or more to start.
var slowTool = regexp.MustCompile(`^(ansible|chromium|podman)`)

// Need calls Missing unless every tool is installed. Under -short, the slow ones count as missing.
func Need(tb testing.TB, tools ...string) {
	tb.Helper()
	for _, tool := range tools {
		if testing.Short() && slowTool.MatchString(tool) {
			tb.Skip("-short leaves out the tests that need " + tool)
		} else if !installed(tool) {
			Missing(tb, fmt.Errorf("this test needs %s, which is not installed", tool))
		}
	}
}

// NeedPython27 returns what Python27 finds, or calls Missing.
func NeedPython27(tb testing.TB) string {
	tb.Helper()
	path, err := Python27()
	if err != nil {
		Missing(tb, err)
	}
	return path
}

// Missing skips the test for lack of something, or fails it when CI=true. Tests under -short need no set-up.
func Missing(tb testing.TB, why error) {
	tb.Helper()
	if os.Getenv("CI") == "true" && !testing.Short() {
		tb.Fatal(why)
	}
	tb.Skip(why)
}
