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
	shellPath = "/bin/sh"
	maxNoise  = 16 << 10
)

// A refusal is a command's end before it announced itself. The layer that chose
// the command knows what the output means, and rewords it.
type refusal struct {
	output string
	// verdict is the part of output that followed the answer to a prompt.
	verdict string
}

func (r *refusal) Error() string { return words.Excerpt(r.output) }

func (r *refusal) mentions(phrases ...string) bool { return mentions(r.output, phrases...) }

func mentions(output string, phrases ...string) bool {
	output = strings.ToLower(output)
	for _, phrase := range phrases {
		if strings.Contains(output, phrase) {
			return true
		}
	}
	return false
}

// announced returns a command that says it has been reached, then becomes args.
func announced(args []string) []string {
	return []string{shellPath, "-c", wire.Announce + "; exec " + words.Join(args)}
}

// A responder is shown the last output of a command that has not yet announced
// itself, and says whether it has dealt with it.
type responder func(p Process, output string) (handled bool, err error)

// enter starts a command that announces itself, and waits until it has. What it
// prints earlier (banners, profiles, prompts) reaches only respond, which may be
// nil. The part of that which went to stdout is also returned.
func enter(ctx context.Context, t Transport, cmd Command, respond responder) (Process, string, error) {
	news := make(chan struct{}, 1)
	stdout, stderr := &gate{next: cmd.Stdout, news: news}, &gate{next: cmd.Stderr, news: news}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	p, err := t.Start(ctx, cmd)
	if err != nil {
		if ctx.Err() != nil {
			err = interruption(ctx)
		}
		return nil, "", err
	}
	var outHandled, errsHandled int // where each stream stood at the last response
	for ended := false; err == nil; {
		select {
		case <-news:
		case <-p.Done():
			ended = true
		case <-ctx.Done():
			err = interruption(ctx)
			continue
		}
		out, errs := stdout.state(), stderr.state()
		switch {
		case out.open:
			return p, out.noise, nil
		case ended && errors.Is(p.Err(), ErrLost):
			err = p.Err()
		case ended:
			err = &refusal{output: out.noise + "\n" + errs.noise, verdict: out.since(outHandled) + "\n" + errs.since(errsHandled)}
		case respond != nil:
			var handled bool
			if handled, err = respond(p, errs.since(errsHandled)); !handled && err == nil {
				handled, err = respond(p, out.since(outHandled))
			}
			if handled {
				outHandled, errsHandled = out.end(), errs.end()
			}
		}
	}
	p.Stop()
	return nil, "", err
}

// A gate holds back a stream up to the line that announces the command.
type gate struct {
	next io.Writer
	news chan<- struct{}

	mu      sync.Mutex
	noise   []byte
	dropped int // bytes of noise that were forgotten
	open    bool
}

func (g *gate) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open {
		return g.next.Write(p)
	}
	defer func() {
		select {
		case g.news <- struct{}{}:
		default:
		}
	}()
	g.noise = append(g.noise, p...)
	before, rest, _ := bytes.Cut(g.noise, []byte(wire.Ready))
	if _, after, found := bytes.Cut(rest, []byte("\n")); found {
		g.noise, g.open = before, true
		_, err := g.next.Write(after)
		return len(p), err
	}
	if extra := len(g.noise) - maxNoise; extra > 0 {
		g.noise, g.dropped = g.noise[extra:], g.dropped+extra
	}
	return len(p), nil
}

// A gateState is what a gate has held back so far.
type gateState struct {
	noise   string
	dropped int
	open    bool
}

func (g *gate) state() gateState {
	g.mu.Lock()
	defer g.mu.Unlock()
	return gateState{string(g.noise), g.dropped, g.open}
}

// end counts all noise, the forgotten part included.
func (s gateState) end() int { return s.dropped + len(s.noise) }

// since returns the noise after an earlier end, or none once the command itself has the stream.
func (s gateState) since(end int) string {
	if s.open {
		return ""
	}
	return s.noise[max(0, end-s.dropped):]
}
