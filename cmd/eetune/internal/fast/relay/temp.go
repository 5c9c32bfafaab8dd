package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

// tempFiles spares a task the round trips for its temporary folder. Making the folder and putting
// small files in it are answered at once, and done together with the next command that may need them.
// If one fails, that command does not run, and fails in its place.
type tempFiles struct {
	// owner is a request for the host that the folders are on.
	owner   *request
	folders []string
	pending []pendingStep
	// wrappers has the modules that Ansible has put there, by path.
	wrappers map[string][]byte
	markers  int
}

type pendingStep struct {
	resident.Step
	data []byte
}

// folderOf returns the temporary folder that a path is in, or is.
func (t *tempFiles) folderOf(name string) string {
	for _, folder := range t.folders {
		if name == folder || strings.HasPrefix(name, folder+"/") && path.Clean(name) == strings.TrimSuffix(name, "/") {
			return folder
		}
	}
	return ""
}

func (t *tempFiles) add(step resident.Step, data []byte) {
	t.pending = append(t.pending, pendingStep{step, data})
}

// keepWrapper drops the modules of other folders, as a loop has a folder for each item.
func (t *tempFiles) keepWrapper(name string, data []byte) {
	maps.DeleteFunc(t.wrappers, func(other string, _ []byte) bool { return path.Dir(other) != path.Dir(name) })
	t.wrappers[name] = data
}

// wrapperIn returns the uploaded module that a command names.
func (t *tempFiles) wrapperIn(line string) []byte {
	for _, word := range strings.Fields(line) {
		if wrapper := t.wrappers[word]; wrapper != nil {
			return wrapper
		}
	}
	return nil
}

// withhold keeps a module that a resident runs from being uploaded as well, and returns a function that takes that back.
func (t *tempFiles) withhold(script string) (restore func()) {
	var withheld []pendingStep
	if slices.ContainsFunc(t.pending, func(s pendingStep) bool { return s.Do == resident.Create && s.Path == script }) {
		t.pending = slices.DeleteFunc(t.pending, func(s pendingStep) bool {
			if s.Path == script {
				withheld = append(withheld, s)
			}
			return s.Path == script
		})
	}
	return func() { t.pending = append(t.pending, withheld...) }
}

const askHome = "home"

// housekeeping runs the commands with which Ansible prepares for a module and cleans up after it.
func (w *worker) housekeeping(ctx context.Context, req *request, input []byte) (reply, error) {
	if err := w.switchHost(ctx, req); err != nil {
		return reply{}, err
	}
	t, step := &w.temp, req.Step
	switch isOutside := func(name string) bool { return t.folderOf(name) == "" }; {
	case step == nil || len(step.Paths) == 0:
	case step.Do == askHome:
		return w.answerAgain(ctx, req, step.Paths[0], "")
	case step.Do == resident.Mkdir:
		return w.answerAgain(ctx, req, path.Dir(step.Paths[0]), step.Paths[0])
	case slices.ContainsFunc(step.Paths, isOutside):
	case step.Do == resident.Chmod:
		for _, name := range step.Paths {
			if strings.TrimSuffix(name, "/") != t.folderOf(name) { // the folder is so already
				t.add(resident.Step{Do: resident.Chmod, Path: name, Mode: step.Mode}, nil)
			}
		}
		return reply{}, nil
	case step.Do == resident.Remove && slices.Contains(t.folders, strings.TrimSuffix(step.Paths[0], "/")):
		return reply{}, w.removeFolder(ctx, req, t.folderOf(step.Paths[0]))
	}
	return w.runCommand(ctx, req, input, io.Discard)
}

// answerAgain really runs the first command about a path, so that a failure which will repeat is reported in Ansible's own
// words. It answers later ones itself. If folder is set, the command makes that folder.
func (w *worker) answerAgain(ctx context.Context, req *request, about, folder string) (reply, error) {
	var answer string
	var known bool
	var asked *login
	if err := w.withLogin(ctx, req, func(l *login) error {
		answer, known = l.answer(about)
		asked = l
		return nil
	}); err != nil {
		return reply{}, err
	}
	t := &w.temp
	if known {
		if folder != "" {
			t.folders, answer = append(t.folders, folder), req.Step.Prints
			t.add(resident.Step{Do: resident.Mkdir, Path: folder}, nil)
		}
		return reply{}, w.send(reply{Stream: "stdout"}, []byte(answer))
	}
	printed := &firstBytes{limit: 8 << 10} // no path is longer
	result, err := w.runCommand(ctx, req, nil, printed)
	if err == nil && result.Status == 0 && (folder == "" || string(printed.data) == req.Step.Prints) {
		if asked.remember(about, string(printed.data)); folder != "" {
			t.folders = append(t.folders, folder)
		}
	}
	return result, err
}

// switchHost starts afresh where a connection object has been given another host, as in a loop that delegates.
func (w *worker) switchHost(ctx context.Context, req *request) (err error) {
	if w.temp.owner == nil || !bytes.Equal(w.temp.owner.Login, req.Login) {
		err = w.flush(ctx)
		w.temp = tempFiles{owner: req, wrappers: map[string][]byte{}}
	}
	return err
}

// removeFolder does not wait. A failure becomes a warning, as it is in Ansible.
func (w *worker) removeFolder(ctx context.Context, req *request, folder string) error {
	t := &w.temp
	neverMade := slices.ContainsFunc(t.pending, func(s pendingStep) bool { return s.Do == resident.Mkdir && s.Path == folder })
	t.pending = slices.DeleteFunc(t.pending, func(s pendingStep) bool { return t.folderOf(s.Path) == folder })
	t.folders = slices.DeleteFunc(t.folders, func(each string) bool { return each == folder })
	if neverMade {
		return nil
	}
	wait, err := w.sendSteps(ctx, req, resident.Step{Do: resident.Remove, Path: folder})
	if err != nil {
		return err
	}
	w.run.inBackground(func() error {
		if err := wait(context.Background()); err != nil {
			return fmt.Errorf("%s: Error deleting remote temporary files in %s: %w", req.Name, folder, err)
		}
		return nil
	})
	return nil
}

// sendSteps has the login user's helper do steps.
func (w *worker) sendSteps(ctx context.Context, req *request, steps ...resident.Step) (func(context.Context) error, error) {
	var wait func(context.Context) error
	err := w.withLogin(ctx, req, func(l *login) error {
		helper, err := l.resident(ctx, l.helper(), asItIs)
		if err == nil {
			wait, err = helper.Do(steps...)
		}
		return err
	})
	return wait, err
}

// sentSteps are on their way. A nil one stands for none.
type sentSteps struct {
	marker string
	done   chan struct{}
	err    error
}

// sendPending sends the pending steps, the last of which makes a file or folder that shows their success.
func (w *worker) sendPending(ctx context.Context) (*sentSteps, error) {
	t := &w.temp
	if len(t.pending) == 0 {
		return nil, nil
	}
	var steps []resident.Step
	for _, s := range t.pending {
		if s.Do == resident.Create && t.wrappers[s.Path] != nil {
			s.Module, _ = w.relay.payloads.Split(s.data) // any other script is sent as it is
		}
		if s.Do == resident.Create && s.Module == nil {
			s.Content = bytes.NewReader(s.data)
		}
		steps = append(steps, s.Step)
	}
	last := steps[len(steps)-1]
	sent := &sentSteps{marker: last.Path, done: make(chan struct{})}
	if last.Do != resident.Mkdir {
		t.markers++
		sent.marker = fmt.Sprintf("%s/.eetune-%d", t.folderOf(last.Path), t.markers)
		steps = append(steps, resident.Step{Do: resident.Create, Path: sent.marker, Mode: 0o600})
	}
	wait, err := w.sendSteps(ctx, t.owner, steps...)
	if !errors.Is(err, errLogIn) {
		t.pending = nil
	}
	if why, isPlain := errors.AsType[plain](err); isPlain { // it is too late for that, as the steps have been answered
		return nil, fmt.Errorf("the task's temporary files cannot be written: %s; run the playbook again", string(why))
	} else if err != nil {
		return nil, err
	}
	go func() {
		defer close(sent.done)
		sent.err = explainStep(wait(context.Background()), path.Dir(sent.marker))
	}()
	return sent, nil
}

// explainStep gives a failure the status that it has in Ansible, where a missing temporary folder makes a host unreachable.
func explainStep(err error, folder string) error {
	const advice = "free some space there, or set remote_tmp to another folder"
	switch step, ok := errors.AsType[resident.StepError](err); {
	case errors.As(err, new(resident.NotStarted)): // the task would be offered again, without its files
		return fmt.Errorf("the task's temporary files cannot be written: %s; run the playbook again", err.Error())
	case !ok:
		return err
	case step.Do == resident.Mkdir:
		//nolint:staticcheck // these are Ansible's words
		return fmt.Errorf("Failed to create temporary directory in %s: %s; %s", folder, step.Reason, advice)
	default:
		return failed(fmt.Sprintf("failed to transfer file to %s: %s; %s", folder, step.Reason, advice))
	}
}

func (s *sentSteps) wait() error {
	if s == nil {
		return nil
	}
	<-s.done
	return s.err
}

func (s *sentSteps) condition() *resident.Condition {
	if s == nil {
		return nil
	}
	return &resident.Condition{Path: s.marker, Wait: s.wait}
}

// flush does the pending steps now.
func (w *worker) flush(ctx context.Context) error {
	sent, err := w.sendPending(ctx)
	if err != nil {
		return err
	}
	return sent.wait()
}
