package ansible

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
)

// A Question is for Python code that runs inside an ad hoc ansible command, which has then loaded the configuration and
// the inventory.
type Question struct {
	// Module names the module in the collection's plugin_utils/ask that answers.
	Module string
	// Request is passed to the module as JSON.
	Request any

	Arguments, Env           []string
	Password, BecomePassword Secret
}

const maxAnswer = 256 << 20

// Ask runs ansible with eetune's helper as its only callback, and decodes the answer.
func (a *Ansible) Ask(ctx context.Context, q Question, answer any) error {
	dir, err := os.MkdirTemp("", "eetune-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	folder, err := bundle.Unpack(dir)
	if err != nil {
		return err
	}
	question := JSON(map[string]any{"module": q.Module, "request": q.Request})
	if err := os.WriteFile(filepath.Join(dir, "question.json"), question, 0o600); err != nil {
		return err
	}
	arguments, vaultEnv, remove, err := a.Vault.Answer(a.Arguments)
	defer remove()
	if err != nil {
		return err
	}
	for flag, secret := range map[string]Secret{
		"--vault-password-file": a.VaultPassword, "--connection-password-file": q.Password,
		"--become-password-file": q.BecomePassword,
	} {
		if secret == "" {
			continue
		}
		file, remove, err := secret.File()
		if err != nil {
			return err
		}
		defer remove()
		arguments = append(arguments, flag+"="+file)
	}
	raw, err := a.runForAnswer(ctx, append(arguments, q.Arguments...), append([]string{
		"ANSIBLE_CALLBACK_PLUGINS=" + folder.Loaders(bundle.Ask), "ANSIBLE_STDOUT_CALLBACK=eetune_ask", "_EETUNE_QUESTION=" + dir,
		"ANSIBLE_LOAD_CALLBACK_PLUGINS=1", "ANSIBLE_CALLBACKS_ENABLED=eetune_ask", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1",
	}, slices.Concat(vaultEnv, q.Env)...))
	if err != nil {
		return err
	}
	var failure struct{ Error string }
	if json.Unmarshal(raw, &failure) == nil && failure.Error != "" {
		return Explain(failure.Error)
	}
	return json.Unmarshal(raw, answer)
}

// runForAnswer reads the answer from a pipe, as it may hold passwords.
func (a *Ansible) runForAnswer(ctx context.Context, arguments, env []string) (json.RawMessage, error) {
	answers, answerEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer answers.Close()
	decoded := make(chan error, 1)
	var raw json.RawMessage
	go func() { decoded <- json.NewDecoder(io.LimitReader(answers, maxAnswer)).Decode(&raw) }()
	runErr := a.Run(ctx, arguments, env, answerEnd)
	answerEnd.Close()
	// An ssh master may hold the pipe open, but the answer is written by now.
	_ = answers.SetReadDeadline(time.Now().Add(5 * time.Second))
	if err := <-decoded; err != nil {
		return nil, cmp.Or(runErr, errors.New("Ansible gave no answer; eetune needs ansible-core "+oldestVersion+" or later"))
	}
	return raw, nil
}

// JSON encodes plain data for Ansible.
func JSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only a channel, a function or a cycle could cause it
	}
	return data
}
