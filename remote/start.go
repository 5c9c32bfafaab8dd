package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/eetune/eetune/remote/internal/wire"
	"github.com/eetune/eetune/remote/internal/words"
)

const (
	shellPath   = "/bin/sh"
	maxPreamble = 16 << 10
)

// An earlyExit says that a command ended before it printed the ready line. The
// wrapper that chose the command knows what the output means, and rewords it.
type earlyExit struct {
	output string
	// afterPrompt is what followed the last prompt on that prompt's own stream. Nothing orders the
	// other stream against it: a profile's stdout can arrive after the stderr of a later program.
	afterPrompt string
}

func (r *earlyExit) Error() string { return words.Excerpt(r.output) }

func (r *earlyExit) mentions(phrases ...string) bool { return mentions(r.output, phrases...) }

func mentions(output string, phrases ...string) bool {
	output = strings.ToLower(output)
	for _, phrase := range phrases {
		if strings.Contains(output, phrase) {
			return true
		}
	}
	return false
}

// withReadyLine returns a command that prints the ready line and then executes args.
func withReadyLine(args []string) []string {
	return []string{shellPath, "-c", wire.PrintReady + "; exec " + words.Join(args)}
}

// A responder is shown what a command has printed before its ready line, such
// as a password prompt, and says whether it has dealt with it.
type responder func(p Process, output string) (handled bool, err error)

// startUntilReady starts a command and waits for its ready line. What it prints
// earlier (banners, profiles, prompts) reaches only respond, which may be nil.
// The part of that which went to stdout is also returned.
func startUntilReady(ctx context.Context, t Transport, cmd Command, respond responder) (Process, string, error) {
	changed := make(chan struct{}, 1)
	stdout, stderr := &preambleFilter{next: cmd.Stdout, changed: changed}, &preambleFilter{next: cmd.Stderr, changed: changed}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	p, err := t.Start(ctx, cmd)
	if err != nil {
		if ctx.Err() != nil {
			err = interruption(ctx)
		}
		return nil, "", err
	}
	var outHandled, errsHandled int // where each stream stood at the last response
	var prompted *preambleFilter
	for ended := false; err == nil; {
		select {
		case <-changed:
		case <-p.Done():
			ended = true
		case <-ctx.Done():
			err = interruption(ctx)
			continue
		}
		out, errs := stdout.state(), stderr.state()
		switch {
		case out.ready:
			return p, out.preamble, nil
		case ended && errors.Is(p.Err(), ErrLost):
			err = p.Err()
		case ended:
			exit := &earlyExit{output: out.preamble + "\n" + errs.preamble}
			switch prompted {
			case stdout:
				exit.afterPrompt = out.since(outHandled)
			case stderr:
				exit.afterPrompt = errs.since(errsHandled)
			}
			err = exit
		case respond != nil:
			var handled bool
			stream := stderr
			if handled, err = respond(p, errs.since(errsHandled)); !handled && err == nil {
				stream = stdout
				handled, err = respond(p, out.since(outHandled))
			}
			if handled {
				prompted, outHandled, errsHandled = stream, out.end(), errs.end()
			}
		}
	}
	p.Stop()
	return nil, "", err
}

// A preambleFilter keeps back what a stream prints before the ready line, and passes on the rest.
type preambleFilter struct {
	next    io.Writer
	changed chan<- struct{}

	mu       sync.Mutex
	preamble []byte
	dropped  int // bytes cut from its start, to stay within maxPreamble
	ready    bool
}

func (f *preambleFilter) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ready {
		return f.next.Write(p)
	}
	defer func() {
		select {
		case f.changed <- struct{}{}:
		default:
		}
	}()
	f.preamble = append(f.preamble, p...)
	before, rest, _ := bytes.Cut(f.preamble, []byte(wire.Ready))
	if _, after, found := bytes.Cut(rest, []byte("\n")); found {
		f.preamble, f.ready = before, true
		_, err := f.next.Write(after)
		return len(p), err
	}
	if extra := len(f.preamble) - maxPreamble; extra > 0 {
		f.preamble, f.dropped = f.preamble[extra:], f.dropped+extra
	}
	return len(p), nil
}

// A filterState is a copy of what a preambleFilter has kept back so far.
type filterState struct {
	preamble string
	dropped  int
	ready    bool
}

func (f *preambleFilter) state() filterState {
	f.mu.Lock()
	defer f.mu.Unlock()
	return filterState{string(f.preamble), f.dropped, f.ready}
}

// end returns the length of the preamble, with the part that was dropped.
func (s filterState) end() int { return s.dropped + len(s.preamble) }

// since returns the preamble after an earlier end, or nothing once the ready line has come.
func (s filterState) since(end int) string {
	if s.ready {
		return ""
	}
	return s.preamble[max(0, end-s.dropped):]
}
