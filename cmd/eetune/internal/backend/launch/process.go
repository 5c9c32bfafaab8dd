package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/rs/zerolog"

	"github.com/eetune/eetune/plugins/protocol"
)

// A process is one life of a plugin.
type process struct {
	client  *protocol.Client
	handle  *plugin.Client
	cmd     *exec.Cmd
	sockets string
	log     zerolog.Logger

	mu    sync.Mutex
	words string // the most telling line of its stderr
}

const startLimit = 15 * time.Second

func (p *Plugin) start() (_ *process, d protocol.Description, err error) {
	if p.Path != "" {
		if err := checkFile(p.Path, p.checksum); err != nil {
			return nil, d, err
		}
	}
	pr := &process{cmd: exec.Command(p.command[0], p.command[1:]...), log: p.log.With().Str("plugin", p.name).Logger()}
	if pr.sockets, err = socketDir(); err != nil {
		return nil, d, err
	}
	defer func() {
		if err != nil {
			pr.kill()
		}
	}()
	pr.cmd.Env = append(declaredEnv(p.description.Info.Env), plugin.EnvUnixSocketDir+"="+pr.sockets)
	// Ctrl-C must not end a plugin that the controller still needs in order to revert.
	pr.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pr.handle = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: protocol.Handshake, Plugins: protocol.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd:              pr.cmd, SkipHostEnv: true, AutoMTLS: true, GRPCBrokerMultiplex: true, StartTimeout: startLimit,
		Logger: hclog.NewNullLogger(), Stderr: pr, SyncStderr: pr,
	})

	conn, err := pr.handle.Client()
	if err != nil {
		return nil, d, pr.explainStart(err)
	}
	raw, err := conn.Dispense(protocol.Name)
	if err != nil {
		return nil, d, err
	}
	pr.client = raw.(*protocol.Client)
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	if d, err = pr.client.Describe(ctx); err != nil {
		return nil, d, fmt.Errorf("it does not describe itself: %s", pr.lastWords(err.Error()))
	}
	return pr, d, nil
}

func (pr *process) explainStart(err error) error {
	first, _, _ := strings.Cut(err.Error(), "\n")
	switch lower := strings.ToLower(first); {
	case strings.Contains(lower, "incompatible api version"):
		return fmt.Errorf("it speaks another protocol version (%s); build it against this eetune", first)
	case strings.Contains(lower, "timeout while waiting"):
		return fmt.Errorf("it did not start within %s; check that it is an eetune plugin", startLimit)
	case strings.Contains(lower, "unrecognized remote plugin message"), strings.Contains(lower, "exited before"):
		return fmt.Errorf("it is not an eetune plugin, or fails at its start (%s); remove it, or build it with package serve",
			pr.lastWords("no handshake"))
	}
	return errors.New("it cannot be started: " + first)
}

// socketDir makes a private folder with a name short enough for a socket's address.
func socketDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > 50 {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "eetune-")
}

func declaredEnv(patterns []string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok })
	})
}

// Write takes the plugin's stderr.
func (pr *process) Write(data []byte) (int, error) {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	for line := range bytes.Lines(data) {
		if text := fmt.Sprintf("%.300s", bytes.TrimSpace(line)); text != "" {
			pr.log.Debug().Str("output", text).Msg("plugin output")
			if !strings.HasPrefix(pr.words, "panic:") {
				pr.words = text
			}
		}
	}
	return len(data), nil
}

func (pr *process) lastWords(otherwise string) string {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	return cmp.Or(pr.words, otherwise)
}

// kill ends the whole process group first: a plugin holds no state, and go-plugin
// would wait for a stopped process or for a child that holds stderr.
func (pr *process) kill() {
	if pr.cmd.Process != nil && !pr.handle.Exited() {
		_ = syscall.Kill(-pr.cmd.Process.Pid, syscall.SIGKILL)
	}
	done := make(chan struct{})
	go func() { defer close(done); pr.handle.Kill() }()
	select {
	case <-done:
	case <-time.After(3 * time.Second):
	}
	os.RemoveAll(pr.sockets)
}
