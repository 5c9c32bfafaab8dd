package playbook

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

// A Result is what one task gave on one host. It may hold secrets, and is never stored.
type Result struct {
	Host string `json:"host"`
	// Play and Where are the places of the play and the task.
	Play   string `json:"play"`
	Where  string `json:"where"`
	Action string `json:"action"`
	// Status is ok, changed, skipped, failed, ignored or unreachable.
	Status string `json:"status"`
	// Changed may be true of a task that has failed, too.
	Changed  bool `json:"changed"`
	Implicit bool `json:"implicit"`
	NoLog    bool `json:"no_log"`
	Handler  bool `json:"handler"`
	// Name is set only for a probe of a route, which no recording lists under that name.
	Name string `json:"name"`
	// Registers are the variables that the task sets, and Words has every name that it may read.
	Registers []string `json:"registers"`
	Words     []string `json:"words"`
	// Complaint is a failure's message, less the values of -e.
	Complaint string         `json:"complaint"`
	Values    map[string]any `json:"result"`
}

// Observed is a run that nobody watched.
type Observed struct {
	Recording *play.Recording
	// Failed lists the hosts that failed or were unreachable in the end.
	Failed []string
}

// ObserveOptions say what eetune's plugins do to a run, beside recording it.
type ObserveOptions struct {
	// Routes puts probes in the place of the tasks: one for each way in which a task or handler reaches a host.
	Routes bool `json:"routes"`
	// Setters are the places of the tasks that stay beside those probes, as they set variables which a route may read.
	Setters []string `json:"setters"`
	// InventoryCache, if set, is a folder in which inventory plugins keep their answers from one run to the next.
	InventoryCache string `json:"inventory_cache"`
}

// Observe runs the command without a terminal or output, records it, and calls each with every result.
// The run reads Ansible's fact and inventory caches, and writes to none.
func (c *Command) Observe(ctx context.Context, o ObserveOptions, each func(Result)) (Observed, error) {
	dir, err := c.TempDir()
	if err != nil {
		return Observed{}, err
	}
	events := filepath.Join(dir, "events")
	c.callbacks = []string{"results"}
	recorder, err := c.Record(ctx, events)
	if err != nil {
		return Observed{}, err
	}
	defer recorder.file.Close()
	results, resultsEnd, err := os.Pipe()
	if err != nil {
		return Observed{}, err
	}
	defer results.Close()

	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Env = append(append(os.Environ(), c.Env...), "ANSIBLE_NOCOLOR=1", "ANSIBLE_RETRY_FILES_ENABLED=0",
		"_EETUNE_TRIAL="+string(ansible.JSON(o)))
	cmd.Stderr, cmd.ExtraFiles = &complaints, []*os.File{resultsEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	err = cmd.Start()
	if resultsEnd.Close(); err != nil {
		return Observed{}, fmt.Errorf("%w; check the command after --", err)
	}
	var observed Observed
	read := make(chan error, 1)
	go func() {
		err := observed.read(results, each)
		results.Close() // which ends Ansible, if it has more to say
		read <- err
	}()
	_ = cmd.Wait()
	finishErr := recorder.Finish(cmd.ProcessState.ExitCode())
	// A process that a plugin has left behind may hold the pipe open, but all is written by now.
	_ = results.SetReadDeadline(time.Now().Add(5 * time.Second))
	switch err := <-read; {
	case ctx.Err() != nil:
		return Observed{}, ctx.Err()
	case errors.Is(err, errNoRecap):
		return Observed{}, fmt.Errorf("%w (%s): %w", err, cmd.ProcessState, ansible.Explain(complaints.String()))
	case err != nil:
		return Observed{}, err
	}
	profile, err := result.ReadProfile(events)
	observed.Recording = profile.Playbook
	return observed, cmp.Or(finishErr, err)
}

var errNoRecap = errors.New("the playbook ended before its recap")

// read takes results until the last playbook's recap.
func (o *Observed) read(r io.Reader, each func(Result)) error {
	lines, end := bufio.NewReader(r), errNoRecap
	for {
		text, err := lines.ReadBytes('\n')
		if err != nil {
			return end
		}
		var line struct {
			Result
			Failed []string `json:"failed"`
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&line) != nil {
			return errors.New("a result from Ansible cannot be read")
		}
		switch end = errNoRecap; line.Status {
		case "stop":
			return errors.New(line.Complaint)
		case "stats":
			o.Failed, end = line.Failed, nil
		default:
			each(line.Result)
		}
	}
}
