package ansible

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A Question is Python code to run inside an ad hoc ansible command, which has then
// loaded the configuration and the inventory. eetune_helper.py says what the code must offer.
type Question struct {
	// Module names the Python module that answers. It is among Folders and Files, with all that it imports.
	Module  string
	Folders []fs.FS
	Files   map[string][]byte
	// Request is passed to the module as JSON.
	Request any

	Arguments, Env           []string
	Password, BecomePassword Secret
}

//go:embed eetune_helper.py
var callback []byte

const maxAnswer = 256 << 20

// Ask runs ansible with eetune's helper as its only callback, and decodes the answer.
func (a *Ansible) Ask(ctx context.Context, q Question, answer any) error {
	dir, err := os.MkdirTemp("", "eetune-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := q.unpack(dir); err != nil {
		return err
	}
	arguments := slices.Clone(a.Arguments)
	for flag, secret := range map[string]Secret{
		"--vault-password-file": a.VaultPassword, "--connection-password-file": q.Password, "--become-password-file": q.BecomePassword,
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
		"ANSIBLE_CALLBACK_PLUGINS=" + filepath.Join(dir, "callback"), "ANSIBLE_STDOUT_CALLBACK=eetune_helper",
		"ANSIBLE_LOAD_CALLBACK_PLUGINS=1", "ANSIBLE_CALLBACKS_ENABLED=eetune_helper", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1",
	}, q.Env...))
	if err != nil {
		return err
	}
	var failure struct{ Error string }
	if json.Unmarshal(raw, &failure) == nil && failure.Error != "" {
		return Explain(failure.Error)
	}
	return json.Unmarshal(raw, answer)
}

// unpack gives the callback a folder of its own, as Ansible takes every file there for a callback.
func (q Question) unpack(dir string) (err error) {
	files := map[string][]byte{
		"callback/eetune_helper.py": callback,
		"question.json":             JSON(map[string]any{"module": q.Module, "request": q.Request}),
	}
	maps.Copy(files, q.Files)
	for name, data := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
	}
	for _, folder := range q.Folders {
		err = errors.Join(err, os.CopyFS(dir, folder))
	}
	return err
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
