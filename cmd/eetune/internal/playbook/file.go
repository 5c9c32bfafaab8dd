package playbook

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

// A RecordingFile is the recording of a command that the user watches, on its way to a file.
type RecordingFile struct {
	// Path is where the profile is saved. It is empty if there is no such place.
	Path string
	// events is the file that grows while the playbook runs.
	events string
	// replaces says that Path holds an earlier file.
	replaces bool
	recorder *Recorder
	command  *Command
}

// RecordTo prepares the command to be recorded. Its events are written where they outlast a killed eetune:
// to path if there is no such file, and otherwise beside it, so that the earlier file stays until there is a new one.
func (c *Command) RecordTo(ctx context.Context, path string) (_ *RecordingFile, err error) {
	f := &RecordingFile{Path: path, command: c}
	if _, err := os.Lstat(path); path != "" && errors.Is(err, fs.ErrNotExist) {
		f.events = path
	} else if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		f.replaces = true
		if beside, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".unfinished-"); err == nil {
			f.events = beside.Name()
			beside.Close()
		}
	}
	if f.events == "" {
		dir, err := c.TempDir()
		if err != nil {
			return nil, err
		}
		f.events = filepath.Join(dir, "events")
	}
	if f.recorder, err = c.Record(ctx, f.events); err != nil {
		os.Remove(f.events)
	}
	return f, err
}

// Finish returns the recording of the command, which has ended with status. That is nil if the command ran no playbook.
func (f *RecordingFile) Finish(status int) (*play.Recording, error) {
	finishErr := f.recorder.Finish(status) // what was written is still of use
	read, err := result.ReadProfile(f.events)
	if err != nil && !errors.Is(err, play.ErrNoEvents) {
		return nil, errors.Join(finishErr, err)
	}
	switch noTask := err != nil || len(read.Playbook.Tasks) == 0; {
	case noTask && f.replaces:
		return nil, errors.Join(fmt.Errorf("no task ran, so %s is left as it was", f.Path), os.Remove(f.events))
	// A command that succeeds without a play, as with --list-tasks, has still read its inventory.
	case err != nil, noTask && status == 0 && read.Playbook.Unfinished:
		return nil, os.Remove(f.events)
	case noTask && status == 0:
		return nil, errors.Join(errors.New("no task ran on any host, so there is nothing to explain; see whether -i is missing"),
			os.Remove(f.events))
	}
	return read.Playbook, nil
}

// SpeedUps says what each did, if the command ran under --fast.
func (f *RecordingFile) SpeedUps() []result.SpeedUp { return f.command.FastUse().SpeedUps() }

// Save puts the explained recording in the place of the events.
func (f *RecordingFile) Save(profile result.Profile) error {
	if f.Path == "" {
		return nil
	}
	if err := profile.Save(f.Path); err != nil {
		return fmt.Errorf("the recording cannot be saved: %w", err)
	}
	if f.events != f.Path {
		return os.Remove(f.events)
	}
	return nil
}
