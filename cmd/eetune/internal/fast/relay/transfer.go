package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

// These are the largest file, and the largest module, that waits in memory for the command that needs it.
const maxPending, maxPendingModule = 1 << 20, 64 << 20

// Each plugin has its own idea of where a relative path starts.
const errRelative = plain("the path on the host is not absolute")

func (w *worker) put(ctx context.Context, req *request, _ []byte) (reply, error) {
	if !path.IsAbs(req.To) {
		return reply{}, errRelative
	}
	if err := w.switchHost(ctx, req); err != nil {
		return reply{}, err
	}
	info, err := os.Stat(req.From)
	if err != nil || !info.Mode().IsRegular() {
		return reply{}, plain("the source is not a regular file")
	}
	file, err := os.Open(req.From)
	if err != nil {
		return reply{}, plain("the source cannot be read: " + err.Error())
	}
	defer file.Close()
	step := resident.Step{Do: resident.Create, Path: req.To, Mode: 0o666}
	if req.KeepMode {
		step.Mode = info.Mode().Perm()
	}

	isModule := strings.HasPrefix(path.Base(req.To), "AnsiballZ_")
	var content io.Reader = file
	if info.Size() <= maxPending || isModule && info.Size() <= maxPendingModule {
		data, err := io.ReadAll(file)
		if err != nil {
			return reply{}, plain("the source cannot be read: " + err.Error())
		}
		if isModule {
			w.temp.keepWrapper(req.To, data)
		}
		if w.temp.folderOf(req.To) == path.Dir(req.To) {
			w.temp.add(step, data)
			return reply{}, nil
		}
		content = bytes.NewReader(data)
	}
	if err := w.flush(ctx); err != nil {
		return reply{}, err
	}
	step.Content = content
	wait, err := w.sendSteps(ctx, req, step)
	if err == nil {
		err = wait(ctx)
	}
	return reply{}, leaveToAnsible(err)
}

func (w *worker) fetch(ctx context.Context, req *request, _ []byte) (reply, error) {
	if !path.IsAbs(req.From) {
		return reply{}, errRelative
	}
	if err := w.flush(ctx); err != nil {
		return reply{}, err
	}
	var file *os.File
	create := func(mode fs.FileMode) (_ io.Writer, err error) {
		if mode |= 0o200; !req.KeepMode {
			mode = 0o666
		}
		file, err = os.OpenFile(req.To, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
		return file, err
	}
	err := w.withLogin(ctx, req, func(l *login) error {
		helper, err := l.resident(ctx, l.helper(), asItIs)
		if err != nil {
			return err
		}
		return helper.Fetch(ctx, req.From, create)
	})
	if file != nil {
		if failure := file.Close(); failure != nil && err == nil {
			err = failed(failure.Error())
		}
	}
	return reply{}, leaveToAnsible(err)
}

// leaveToAnsible hands back a copy that a file system has refused. Ansible has other
// methods to try, and if none works, the task fails in the words that its user knows.
func leaveToAnsible(err error) error {
	if step, ok := errors.AsType[resident.StepError](err); ok {
		return plain("the copy failed: " + step.Reason)
	}
	return err
}
