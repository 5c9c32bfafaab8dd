// Package ansible asks the user's own Ansible: for the inventory, for the setup
// payload, and for the time of a real task.
package ansible

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
)

// Ansible is the user's installation, with the arguments that select hosts and routes.
type Ansible struct {
	// Program is the path of the ansible command; empty means the one on PATH.
	Program string
	// Arguments are spelt as ansible spells them.
	Arguments []string
	Playbooks []string
	// VaultPassword was typed by the user.
	VaultPassword Secret
	Project       journal.Project
	// CacheDir keeps payloads between runs, if it can be written.
	CacheDir string

	payloads sync.Map // cache key to func() ([]byte, error)
}

// request is what eetune_helper.py is asked.
type request struct {
	TimeTask  bool     `json:"time_task"`
	Secrets   bool     `json:"secrets"`
	Settings  bool     `json:"settings"`
	Playbooks []string `json:"playbooks"`

	pending []journal.HostVars
}

//go:embed helper/*.py
var helperFiles embed.FS

const (
	timeLimit = 10 * time.Minute
	maxAnswer = 256 << 20
)

// turns bounds the Ansible processes, each of which keeps a CPU busy.
var turns = make(chan struct{}, runtime.NumCPU())

// ask runs ansible with the helper as its only callback, and decodes the helper's answer.
func (a *Ansible) ask(ctx context.Context, q request, arguments []string, passwords map[string]Secret, answer any) error {
	dir, err := os.MkdirTemp("", "eetune-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := unpackHelper(dir); err != nil {
		return err
	}
	settingsDir, err := filepath.Abs(a.Project.Dir)
	if err != nil {
		return err
	}
	var watched []string
	for _, p := range q.pending {
		watched = slices.AppendSeq(watched, maps.Keys(p.Vars))
	}
	env := []string{
		"_EETUNE_REQUEST=" + mustJSON(q), "_EETUNE_SETTINGS_DIR=" + settingsDir,
		"_EETUNE_PENDING=" + mustJSON(append([]journal.HostVars{}, q.pending...)), "_EETUNE_WATCH=" + strings.Join(watched, ","),
		"ANSIBLE_CALLBACK_PLUGINS=" + filepath.Join(dir, "callback"), "ANSIBLE_STDOUT_CALLBACK=eetune_helper",
		"ANSIBLE_LOAD_CALLBACK_PLUGINS=1", "ANSIBLE_CALLBACKS_ENABLED=eetune_helper",
		"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1",
	}

	answers, answerEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer answers.Close()
	defer answerEnd.Close()
	if len(a.Playbooks) > 0 {
		arguments = append([]string{"--playbook-dir=" + filepath.Dir(a.Playbooks[0])}, arguments...)
	}
	for flag, secret := range passwords {
		if secret == "" {
			continue
		}
		file, remove, err := secret.File()
		if err != nil {
			return err
		}
		defer remove()
		arguments = append([]string{flag + "=" + file}, arguments...)
	}

	decoded := make(chan error, 1)
	var raw json.RawMessage
	go func() { decoded <- json.NewDecoder(io.LimitReader(answers, maxAnswer)).Decode(&raw) }()
	runErr := a.run(ctx, slices.Concat(a.Arguments, arguments), env, answerEnd)
	answerEnd.Close()
	// An ssh master may hold the pipe open, but the answer is written by now.
	_ = answers.SetReadDeadline(time.Now().Add(5 * time.Second))
	if err := <-decoded; err != nil {
		return cmp.Or(runErr, errors.New("Ansible gave no answer; eetune needs ansible-core "+oldestVersion+" or later"))
	}
	var failure struct{ Error string }
	if json.Unmarshal(raw, &failure) == nil && failure.Error != "" {
		return explain(failure.Error)
	}
	return json.Unmarshal(raw, answer)
}

// run runs the ansible command without a terminal, so that it can never wait at a prompt.
func (a *Ansible) run(ctx context.Context, arguments, env []string, files ...*os.File) error {
	program, err := exec.LookPath(cmp.Or(a.Program, "ansible"))
	switch {
	case err != nil && a.Program != "":
		return fmt.Errorf("there is no %s beside the playbook command; name Ansible's own ansible-playbook, not a wrapper", a.Program)
	case err != nil:
		return errors.New("the ansible command is not on PATH; install ansible-core, or activate the environment that has it")
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("ansible did not finish within the time limit of %s; try `ansible-inventory --list`", timeLimit))
	defer cancel()

	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		"ANSIBLE_NOCOLOR=1", "ANSIBLE_FORCE_COLOR=0", "ANSIBLE_VERBOSITY=0", "ANSIBLE_DEBUG=0", "ANSIBLE_DEPRECATION_WARNINGS=0",
		"ANSIBLE_ASK_PASS=0", "ANSIBLE_BECOME_ASK_PASS=0", "ANSIBLE_ASK_VAULT_PASS=0",
	})
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &output, &output, files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return explain(cmp.Or(output.String(), err.Error()))
	}
	return nil
}

var (
	vaultTrouble = regexp.MustCompile(`(?i)vault secret|decrypt|vault password`)
	// Newer releases quote the file around an error, and its lines may hold passwords.
	quotedSource = regexp.MustCompile(`(?m)^\s*\d+ .*\n|^\s*\^.*\n|(?s:The offending line appears to be:.*?\^ here\n)`)
	// quotedLine matches an inventory line that a message repeats, up to the next message.
	quotedLine   = regexp.MustCompile(`(host definition) '.*'|(got): .*|(?i:(\w_pass(?:word)?))\b.*`)
	nextMessage  = regexp.MustCompile(`\[WARNING\]:|\[ERROR\]:|ERROR!`)
	parseTrouble = regexp.MustCompile(`(?i)(failed|unable) to parse`)
)

var errVault = errors.New("give the vault password with --ask-vault-pass, --vault-password-file or --vault-id")

// explain passes on Ansible's own message, less what it quotes, with the next step where eetune knows it.
func explain(output string) error {
	var messages []string
	for _, message := range nextMessage.Split(quotedSource.ReplaceAllString(output+"\n", ""), -1) {
		if message = strings.Join(strings.Fields(message), " "); message != "" {
			messages = append(messages, quotedLine.ReplaceAllString(message, "$1$2$3 [...]"))
		}
	}
	text := fmt.Sprintf("Ansible says: %.2000s", strings.Join(messages, "; "))
	if vaultTrouble.MatchString(output) {
		return fmt.Errorf("%s; %w", text, errVault)
	}
	if parseTrouble.MatchString(text) {
		text += "; correct the inventory, name another with -i, or hide a file that is no inventory with inventory_ignore_patterns"
	}
	return errors.New(text)
}

// unpackHelper lays the files out so that Ansible takes only the callback for a callback.
func unpackHelper(dir string) error {
	helper, _ := fs.Sub(helperFiles, "helper")
	varsName, varsText := journal.VarsPlugin()
	shared, err := fs.ReadFile(collection(), "plugins/plugin_utils/installation.py")
	return errors.Join(err,
		os.CopyFS(dir, helper),
		os.WriteFile(filepath.Join(dir, "installation.py"), shared, 0o600),
		os.Mkdir(filepath.Join(dir, "callback"), 0o700),
		os.Rename(filepath.Join(dir, "eetune_helper.py"), filepath.Join(dir, "callback", "eetune_helper.py")),
		os.Mkdir(filepath.Join(dir, "vars"), 0o700),
		os.WriteFile(filepath.Join(dir, "vars", varsName), varsText, 0o600),
	)
}

func mustJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only plain data is passed
	}
	return string(data)
}
