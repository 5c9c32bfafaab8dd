package resident

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"strconv"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
)

// What a Step does.
const (
	// Mkdir makes a folder that only its owner may enter, and those above it.
	Mkdir = "mkdir"
	// Create writes a file. A new one gets Mode, less the umask.
	Create = "create"
	// Chmod adds Mode to a file's mode.
	Chmod = "chmod"
	// Remove removes a folder and all that is in it.
	Remove = "remove"
)

// A Step is one change to the target's files.
type Step struct {
	Do   string      `json:"do"`
	Path string      `json:"path,omitempty"`
	Mode fs.FileMode `json:"mode,omitempty"`
	// A new file gets either of these. Of a module, only the files that the resident lacks are sent.
	Content io.Reader `json:"-"`
	Module  *Module   `json:"-"`
}

// A StepError is the target's reason why a step failed. The later steps were not done.
type StepError struct{ Do, Reason string }

func (e StepError) Error() string { return e.Reason }

// chunk is the most of a file that is held in memory.
const chunk = 128 << 10

// Do sends steps, and returns a function that waits for their result, and must be called.
// With no steps, that result shows whether the resident still answers.
func (r *Resident) Do(steps ...Step) (wait func(context.Context) error, err error) {
	c, err := r.begin()
	if err != nil {
		return nil, err
	}
	var frames []byte
	header := func(step Step, zip *zipPlace) any {
		return struct {
			request
			Step
			*zipPlace
		}{request{"step", c.id}, step, zip}
	}
	add := func(step Step, body []byte) { frames = frame.Append(frames, header(step, nil), body) }
	var piece bytes.Buffer
	for _, step := range steps {
		// An answer before the end means that a step has failed.
		for add(step, nil); step.Content != nil && err == nil && len(c.messages) == 0 && r.Err() == nil; {
			piece.Reset()
			_, err = io.CopyN(&piece, step.Content, chunk)
			if add(Step{Do: "write"}, piece.Bytes()); len(frames) >= chunk {
				r.send(frames)
				frames = frames[:0]
			}
		}
		if step.Module != nil {
			r.send(frames)
			frames = frames[:0]
			if r.sendModule(step.Module, func(zip *zipPlace) any { return header(Step{Do: "write"}, zip) }) != nil {
				add(Step{Do: "write"}, step.Module.whole)
			}
		}
		if errors.Is(err, io.EOF) {
			err = nil
		} else if err != nil {
			break
		}
	}
	add(Step{Do: "end"}, nil)
	r.send(frames)
	if err != nil {
		r.finish(c)
		return nil, StepError{Create, err.Error()}
	}
	return func(ctx context.Context) error {
		defer r.finish(c)
		m, err := r.next(ctx, c)
		if err == nil && m.Error != "" {
			return StepError{m.Step, m.Error}
		}
		return err
	}, nil
}

// Fetch reads a file. Once it knows the file's mode, it asks create where to write.
func (r *Resident) Fetch(ctx context.Context, path string, create func(fs.FileMode) (io.Writer, error)) error {
	var stderr excerpt
	exit, err := r.run(ctx, Task{Interrupt: true, Stdout: &fetched{create: create}, Stderr: &stderr}, path, math.MaxInt64)
	if err == nil && exit.Status != 0 {
		return StepError{"fetch", stderr.String()}
	}
	return err
}

// fetched takes three digits of mode, and then the file.
type fetched struct {
	create func(fs.FileMode) (io.Writer, error)
	mode   []byte
	file   io.Writer
}

func (f *fetched) Write(p []byte) (int, error) {
	n := min(3-len(f.mode), len(p))
	if f.mode = append(f.mode, p[:n]...); len(f.mode) < 3 {
		return n, nil
	}
	var err error
	if f.file == nil {
		mode, _ := strconv.ParseUint(string(f.mode), 8, 9) // rubbish gives a file that only its owner can write
		f.file, err = f.create(fs.FileMode(mode))
	}
	if err == nil {
		_, err = f.file.Write(p[n:])
	}
	if err != nil {
		return 0, StepError{"fetch", err.Error()}
	}
	return len(p), nil
}
