// Package bridge is eetune's end of the modules eetune.host.tune and eetune.host.facts, which lend it a task's connection.
package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/base/shtext"
	"github.com/eetune/eetune/remote"
)

// A Bridge runs scripts over the connection of the task that started eetune.
// It exchanges lines of JSON with the action plugin, one call at a time.
type Bridge struct {
	mu      sync.Mutex
	out     *json.Encoder
	replies chan reply
	used    bool
	broken  error
}

// A Task is what the action plugin asks for.
type Task struct {
	Action    string              `json:"action"` // FactsAction, or else the module tune
	Version   string              `json:"version"`
	CheckMode bool                `json:"check_mode"`
	Program   string              `json:"program"`
	Inventory inventory.Inventory `json:"inventory"`
	Options   Options             `json:"options"`
}

// Options are a module's options.
type Options struct {
	State    string   `json:"state"`
	Backends []string `json:"backends"`
	Force    bool     `json:"force"`
	// Settings has the text of every other option that was given. Each has the name of a setting.
	Settings map[string]string `json:"-"`
}

// UnmarshalJSON implements [json.Unmarshaler].
func (o *Options) UnmarshalJSON(data []byte) error {
	type withoutThisMethod Options
	o.Settings = map[string]string{}
	for name, value := range gjson.ParseBytes(data).Map() {
		if name != "state" && name != "backends" && name != "force" && value.String() != "" {
			o.Settings[name] = value.String()
		}
	}
	return json.Unmarshal(data, (*withoutThisMethod)(o))
}

// The values of a task that eetune acts on.
const (
	FactsAction = "facts"
	Absent      = "absent"
)

type call struct {
	Op      string            `json:"op"` // "exec", "reset", "describe" or "result"
	As      string            `json:"as,omitempty"`
	Program string            `json:"program,omitempty"`
	Timeout float64           `json:"timeout,omitempty"` // seconds
	Vars    map[string]string `json:"vars,omitempty"`
	Result  any               `json:"result,omitempty"`
}

type reply struct {
	Output string `json:"output"`
	Error  string `json:"error"`
	Kind   string `json:"kind"`
}

// New reads the task, and then the replies until in ends.
func New(in io.Reader, out io.Writer) (*Bridge, Task, error) {
	b := &Bridge{out: json.NewEncoder(out), replies: make(chan reply, 1)}
	decoder := json.NewDecoder(in)
	var task Task
	if err := decoder.Decode(&task); err != nil {
		return nil, task, fmt.Errorf("this command is started by the module eetune.host.tune, whose request cannot be read: %w",
			err)
	}
	go func() {
		defer close(b.replies)
		for r := (reply{}); decoder.Decode(&r) == nil; r = (reply{}) {
			b.replies <- r
		}
	}()
	return b, task, nil
}

// Finish gives the task its result.
func (b *Bridge) Finish(result any) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.out.Encode(call{Op: "result", Result: result})
}

// send cannot be cancelled half-way, as Ansible cannot. The plugin enforces the timeout, and this backs it up.
func (b *Bridge) send(ctx context.Context, c call, timeout time.Duration) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used, c.Timeout = b.used || c.Op == "exec", timeout.Seconds()
	if err := cmp.Or(ctx.Err(), b.broken); err != nil {
		return "", err
	}
	b.broken = fmt.Errorf("%w: the play has ended or stopped answering; `eetune status` shows what was left", remote.ErrLost)
	if b.out.Encode(c) != nil {
		return "", b.broken
	}
	select {
	case r, open := <-b.replies:
		if !open {
			return "", b.broken
		}
		b.broken = nil
		if r.Error == "" {
			return r.Output, nil
		}
		kinds := map[string]error{"unreachable": remote.ErrUnreachable, "timeout": remote.ErrTimeout}
		return "", fmt.Errorf("%w: %s", cmp.Or(kinds[r.Kind], errors.New("the task's connection failed")), r.Error)
	case <-time.After(timeout + 30*time.Second):
		return "", b.broken
	}
}

// Reconnect makes the next script a new login, unless none has run yet.
func (b *Bridge) Reconnect(ctx context.Context) error {
	if !b.used {
		return nil
	}
	_, err := b.send(ctx, call{Op: "reset"}, remote.DefaultTimeout)
	return err
}

// With asks the play what its host would be with vars in force.
func (b *Bridge) With(ctx context.Context, vars map[string]string) (*inventory.Host, error) {
	output, err := b.send(ctx, call{Op: "describe", Vars: vars}, remote.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	h := new(inventory.Host)
	return h, json.Unmarshal([]byte(output), h)
}

// The identities that a script can run under.
const (
	AsTask  = "task"
	AsLogin = "login" // without become
	AsRoot  = "root"
)

// As returns a runner for one of the identities.
func (b *Bridge) As(identity string) remote.Runner { return bridged{b, identity} }

type bridged struct {
	*Bridge
	identity string
}

// frame turns both streams into hexadecimal between markers. Ansible may have
// given the command a terminal, which mixes them, adds carriage returns and can echo a password.
const frame = `echo; echo %[1]s
{ err=$( { { %[2]s 2>/dev/null | (eval %[3]s) 5>&-; printf '\n%%s' $? >&2; } | od -An -v -tx1 -N %[4]d >&5; } 2>&1 | od -An -v -tx1 -N %[4]d); } 5>&1
echo %[1]s; echo "$err"; echo %[1]s
`

func (b bridged) Run(ctx context.Context, s remote.Script) (remote.Result, error) {
	marker, limit := "EETUNE-"+rand.Text(), cmp.Or(s.MaxOutput, remote.DefaultMaxOutput)
	const statusRoom = 8
	program := fmt.Sprintf(frame, marker, shtext.Print(s.Stdin), remote.Quote(s.Text), limit+statusRoom)
	// The allowance is for connecting and become, which Timeout does not count.
	output, err := b.send(ctx, call{Op: "exec", As: b.identity, Program: program},
		cmp.Or(s.Timeout, remote.DefaultTimeout)+15*time.Second)
	if err != nil {
		return remote.Result{}, err
	}
	return unframe(output, marker, limit)
}

func unframe(output, marker string, limit int) (result remote.Result, err error) {
	parts := strings.Split(output, marker)
	if len(parts) == 1 {
		// Only what follows the last line break is shown, as a password prompt's echo comes before it.
		text := strings.TrimSpace(output)
		return result, fmt.Errorf("%w: the task's shell was not reached: %.300s",
			remote.ErrBecome, text[strings.LastIndexByte(text, '\n')+1:])
	}
	if len(parts) != 4 {
		return result, fmt.Errorf("%w: the answer was cut short", remote.ErrLost)
	}
	stdout, outErr := hex.DecodeString(strings.Join(strings.Fields(parts[1]), ""))
	stderr, errErr := hex.DecodeString(strings.Join(strings.Fields(parts[2]), ""))
	cut := strings.LastIndexByte(string(stderr), '\n')
	status, statusErr := strconv.Atoi(string(stderr[cut+1:]))
	result = remote.Result{Stdout: stdout, Stderr: stderr[:max(cut, 0)], Status: status}
	switch {
	case len(stdout)+len(result.Stderr) > limit || len(stdout)+len(stderr) > limit && statusErr != nil:
		return result, fmt.Errorf("%w: above the limit of %d bytes", remote.ErrOutputLimit, limit)
	case errors.Join(outErr, errErr, statusErr) != nil:
		return remote.Result{}, fmt.Errorf("%w: the answer was garbled; check that the target has od", remote.ErrLost)
	}
	return result, nil
}
