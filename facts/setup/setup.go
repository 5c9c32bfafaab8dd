// Package setup replays Ansible's setup payload on a target, and times and profiles it there.
package setup

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/remote"
)

// A Replay is one way to run setup.
type Replay struct {
	Interpreter string
	// Payload is the program that Ansible pipes to the interpreter.
	Payload []byte
	// Nofile, unless zero, is the soft open-file limit to run under. A limit in the payload wins.
	Nofile int64
	// Deadline is the longest that one step may take. The run may take ten times as long.
	Deadline time.Duration
	// FactsOnly takes short cuts that leave the facts as they are, but make the profile's times unlike a task's.
	FactsOnly bool
}

var (
	//go:embed supervise.py
	supervisor string
	//go:embed probe.py
	probe string
)

const (
	maxStalls = 10 // as in supervise.py
	maxResult = 8 << 20

	// loader reads a program of a given length, and leaves the rest of standard
	// input to it. It drops the working folder from the path, as the payload does.
	loader = `import os, sys; sys.path[:] = filter(None, sys.path); exec(os.read(0, %d))`

	// Like Python, and so like a module, it goes on to the next temporary folder if one is full.
	script = `for parent in "${TMPDIR:-/tmp}" /tmp /var/tmp /usr/tmp "$PWD" ""; do
	[ -n "$parent" ] || { echo "no temporary folder has room" >&2; exit 1; }
	folder=$(mktemp -d "$parent/eetune.XXXXXX" 2>/dev/null) || continue
	echo room 2>/dev/null >"$folder/room" && break
	rm -rf "$folder"
done
trap 'rm -rf "$folder"' EXIT
trap 'exit 1' HUP TERM
%[1]s -c %[2]s "$folder" %[3]f %[1]s -c %[4]s "$folder" %[5]t %[6]d`
)

// Run runs setup once. A run that hangs is no error: its profile says where it
// was stopped, and its facts are nil.
func (r Replay) Run(ctx context.Context, target remote.Runner) (*Profile, Facts, error) {
	if r.Interpreter == "" {
		return nil, nil, errors.New("no Python found; install one, or set ansible_python_interpreter")
	}
	result, err := target.Run(ctx, remote.Script{
		Text: fmt.Sprintf(script, facts.ShellCommand(r.Interpreter), remote.Quote(supervisor), r.Deadline.Seconds(),
			remote.Quote(fmt.Sprintf(loader, len(probe))), r.FactsOnly, r.Nofile),
		Stdin:   append([]byte(probe), r.Payload...),
		Timeout: maxStalls*r.Deadline + remote.DefaultTimeout,
	})
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("running setup: %w", err)
	case result.Status == 126 || result.Status == 127:
		return nil, nil, fmt.Errorf("the Python interpreter %s cannot be run; install it, or correct ansible_python_interpreter",
			r.Interpreter)
	case result.Status != 0:
		return nil, nil, fmt.Errorf("setup did not start: %s; check that `ansible -m setup` works on this host",
			lastLine(result.Stderr))
	}
	return parseRun(result.Stdout)
}

// parseRun reads what supervise.py prints.
func parseRun(output []byte) (*Profile, Facts, error) {
	parts := bytes.Split(output, []byte{0})
	var run summary
	// An interpreter's wrapper may have printed lines of its own first.
	if len(parts) != 4 || json.Unmarshal([]byte(lastLine(parts[0])), &run) != nil {
		return nil, nil, fmt.Errorf("setup's timer gave no readable answer (%s); check that the interpreter is Python 2.7 or 3",
			lastLine(output))
	}
	events, stdout, stderr := parts[1], parts[2], parts[3]
	profile := buildProfile(run, events)
	if profile.Stopped != "" {
		return profile, nil, nil
	}
	if len(stdout) >= maxResult {
		profile.Stopped = Flooded
		return profile, nil, nil
	}

	var result struct {
		Facts Facts  `json:"ansible_facts"`
		Msg   string `json:"msg"`
	}
	start := max(bytes.Index(stdout, []byte("\n{")), 0)
	decoder := json.NewDecoder(bytes.NewReader(stdout[start:]))
	decoder.UseNumber()
	if err := decoder.Decode(&result); err != nil || result.Facts == nil {
		return nil, nil, fmt.Errorf("setup fails under Python %s: %s; "+
			"check that this Ansible supports that Python, and that `ansible -m setup` works on this host",
			profile.Python, lastLine(append(stderr, "\n"+result.Msg...)))
	}
	result.Facts.describe(profile)
	return profile, result.Facts, nil
}

func lastLine(output []byte) string {
	text := strings.TrimSpace(string(output))
	return fmt.Sprintf("%.300s", text[strings.LastIndexByte(text, '\n')+1:])
}
