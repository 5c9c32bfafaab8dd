package ansible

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

	"github.com/eetune/eetune/cmd/eetune/internal/shtext"
	"github.com/eetune/eetune/remote"
)

// A Bridge runs scripts over the connection of the task that started eetune.
// It exchanges lines of JSON with the action plugin, one call at a time.
type Bridge struct {
	mu      sync.Mutex
	out     *json.Encoder
	replies chan bridgeReply
	used    bool
	broken  error
}

// A Task is what the action plugin asks for.
type Task struct {
	Action    string    `json:"action"` // "tune" or "facts"
	Version   string    `json:"version"`
	CheckMode bool      `json:"check_mode"`
	Program   string    `json:"program"`
	Inventory Inventory `json:"inventory"`
	Options   struct {
		State    string      `json:"state"`
		Backends []string    `json:"backends"`
		MinGain  string      `json:"min_gain"`
		Nofile   json.Number `json:"nofile"`
		MaxAge   string      `json:"max_age"`
		Force    bool        `json:"force"`
		Project  string      `json:"project"`
	} `json:"options"`
}

type bridgeCall struct {
	Op      string  `json:"op"` // "exec", "reset" or "result"
	As      string  `json:"as,omitempty"`
	Program string  `json:"program,omitempty"`
	Timeout float64 `json:"timeout,omitempty"` // seconds
	Result  any     `json:"result,omitempty"`
}

type bridgeReply struct {
	Output string `json:"output"`
	Error  string `json:"error"`
	Kind   string `json:"kind"`
}

// NewBridge reads the task, and then the replies until in ends.
func NewBridge(in io.Reader, out io.Writer) (*Bridge, Task, error) {
	b := &Bridge{out: json.NewEncoder(out), replies: make(chan bridgeReply, 1)}
	decoder := json.NewDecoder(in)
	var task Task
	if err := decoder.Decode(&task); err != nil {
		return nil, task, fmt.Errorf("this command is started by the module eetune.host.tune, whose request cannot be read: %w", err)
	}
	go func() {
		defer close(b.replies)
		for reply := (bridgeReply{}); decoder.Decode(&reply) == nil; reply = (bridgeReply{}) {
			b.replies <- reply
		}
	}()
	return b, task, nil
}

// Finish gives the task its result.
func (b *Bridge) Finish(result any) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.out.Encode(bridgeCall{Op: "result", Result: result})
}

// call cannot be cancelled half-way, as Ansible cannot. The plugin enforces the timeout, and this backs it up.
func (b *Bridge) call(ctx context.Context, c bridgeCall, timeout time.Duration) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used, c.Timeout = true, timeout.Seconds()
	if err := cmp.Or(ctx.Err(), b.broken); err != nil {
		return "", err
	}
	b.broken = fmt.Errorf("%w: the play has ended or stopped answering; `eetune status` shows what was left", remote.ErrLost)
	if b.out.Encode(c) != nil {
		return "", b.broken
	}
	select {
	case reply, open := <-b.replies:
		if !open {
			return "", b.broken
		}
		b.broken = nil
		if reply.Error == "" {
			return reply.Output, nil
		}
		kinds := map[string]error{"unreachable": remote.ErrUnreachable, "timeout": remote.ErrTimeout}
		return "", fmt.Errorf("%w: %s", cmp.Or(kinds[reply.Kind], errors.New("the task's connection failed")), reply.Error)
	case <-time.After(timeout + 30*time.Second):
		return "", b.broken
	}
}

// Reconnect makes the next script a new login, unless none has run yet.
func (b *Bridge) Reconnect(ctx context.Context) error {
	if !b.used {
		return nil
	}
	_, err := b.call(ctx, bridgeCall{Op: "reset"}, remote.DefaultTimeout)
	return err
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
	output, err := b.call(ctx, bridgeCall{Op: "exec", As: b.identity, Program: program}, cmp.Or(s.Timeout, remote.DefaultTimeout)+15*time.Second)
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
		return result, fmt.Errorf("%w: the task's shell was not reached: %.300s", remote.ErrBecome, text[strings.LastIndexByte(text, '\n')+1:])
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

// Overlay returns the host as it would be with vars in force. A play cannot be asked, as it has its variables already.
func (h *Host) Overlay(vars map[string]string) *Host {
	now := *h
	for name, value := range vars {
		switch name {
		case "ansible_python_interpreter":
			now.Interpreter = value
		case "ansible_python_module_rlimit_nofile":
			now.ModuleNofile, _ = strconv.ParseInt(value, 10, 64)
		case "eetune_gather_subset":
			now.Subset = strings.Split(value, ",")
		}
	}
	return &now
}
