package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/eetune/eetune/remote/internal/wire"
	"github.com/eetune/eetune/remote/internal/words"
)

const (
	// startTimeout is the least time given to profiles and become, which a
	// silent name server slows by 20 seconds or more.
	startTimeout = time.Minute
	// timerMargin lets the controller's deadline pass before the target's own.
	timerMargin = 2 * time.Second
	// stopTimeout covers the second between TERM and KILL, and a round trip.
	stopTimeout = 3 * time.Second
	// exitTimeout is how long the supervising shell gets to exit after the script has ended.
	exitTimeout = time.Second
)

// A Session runs scripts over a Transport, one process for each.
type Session struct {
	transport Transport
	silence   time.Duration // a background shell ends when it hears nothing for this long
}

var (
	_ Runner           = (*Session)(nil)
	_ BackgroundRunner = (*Session)(nil)
)

// Shell returns a Session on t.
func Shell(t Transport) *Session { return &Session{transport: t, silence: 30 * time.Second} }

// Close closes the transport.
func (s *Session) Close() error { return s.transport.Close() }

// Run implements Runner. The script's Timeout starts once its shell is reached;
// getting there may take as long again, and at least a minute.
func (s *Session) Run(ctx context.Context, script Script) (Result, error) {
	timeout := cmp.Or(script.Timeout, DefaultTimeout)
	j, err := s.start(ctx, wire.Request{
		Script:    script.Text,
		Stdin:     script.Stdin,
		Silence:   timeout + timerMargin,
		MaxOutput: cmp.Or(script.MaxOutput, DefaultMaxOutput),
	})
	if err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout,
		fmt.Errorf("%w: the script was stopped after %s; see whether the host is overloaded or a mount hangs",
			ErrTimeout, timeout))
	defer cancel()
	select {
	case <-j.reply.Done():
	case <-j.process.Done():
	case <-ctx.Done():
		err = interruption(ctx)
	}
	return j.finish(err)
}

// A job is one script in progress.
type job struct {
	process  Process
	reply    *wire.Reply
	limit    int
	messages chan string
}

func (s *Session) start(ctx context.Context, request wire.Request) (*job, error) {
	if strings.Contains(request.Script, "\x00") {
		return nil, errors.New("a script cannot hold a NUL byte; pass such data as its input")
	}
	if ctx.Err() != nil {
		return nil, interruption(ctx)
	}
	wait := max(startTimeout, request.Silence-timerMargin)
	ctx, cancel := context.WithTimeoutCause(ctx, wait,
		fmt.Errorf("%w: no shell started within %s; look for a login profile or become program that waits for input",
			ErrTimeout, wait))
	defer cancel()

	request.Mark = "eetune" + rand.Text()
	j := &job{reply: wire.NewReply(request), limit: request.MaxOutput, messages: make(chan string, 8)}
	cmd := Command{Args: []string{shellPath, "-c", wire.Boot}}
	cmd.Stdout, cmd.Stderr = j.reply.Streams()
	process, preamble, err := startUntilReady(ctx, s.transport, cmd, nil)
	if r, ok := errors.AsType[*earlyExit](err); ok {
		err = fmt.Errorf("%w: the login did not get to %s (%s); check the account's shell, profile and expiry",
			ErrUnreachable, shellPath, r.Error())
	}
	if err != nil {
		return nil, err
	}
	j.process = process
	go func() {
		// A failed write shows as the end of the process.
		_, _ = process.Write(request.Encode(preamble))
		for message := range j.messages {
			_, _ = io.WriteString(process, message)
		}
	}()
	return j, nil
}

// send queues a message, unless the target has long stopped reading.
func (j *job) send(message string) {
	select {
	case j.messages <- message:
	default:
	}
}

// finish ends the job. Unless the script has ended by itself it is stopped, and
// the error is cause or what the reply shows.
func (j *job) finish(cause error) (Result, error) {
	_, _, _, state := j.reply.Result()
	wait := exitTimeout
	if state != wire.Ended {
		j.send(wire.Stop)
		wait = stopTimeout
	}
	close(j.messages)
	var exit error
	select {
	case <-j.process.Done():
		exit = j.process.Err()
	case <-time.After(wait):
	}
	j.process.Stop()

	var result Result
	result.Stdout, result.Stderr, result.Status, _ = j.reply.Result()
	switch {
	case state == wire.Ended:
		return result, nil
	case cause != nil:
		return result, cause
	case state == wire.OverLimit:
		return result, fmt.Errorf("%w: the script was stopped after printing more than %d bytes", ErrOutputLimit, j.limit)
	case state == wire.Stopped:
		return result, fmt.Errorf("%w: the target stopped the script, having heard nothing for too long; try again", ErrTimeout)
	case errors.Is(exit, ErrLost):
		return result, exit
	}
	return result, fmt.Errorf("%w: the shell ended before the script did (%s); "+
		"check that the host is up and has memory and processes to spare",
		ErrLost, words.Excerpt(string(result.Stderr)))
}
