package remote

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/eetune/eetune/remote/internal/wire"
	"github.com/eetune/eetune/remote/internal/words"
)

// backgroundScript turns signals into exits, so that the text's EXIT trap runs. It
// prints a line in case the text printed none. The second trap also ends a sleep that
// started just after the signal. ": &" makes sure that $! is never one of the text's own jobs.
const backgroundScript = `trap exit TERM HUP; %s
echo
: &
trap 'kill -KILL $!; wait $!; exit' TERM HUP
while :; do sleep 3600 & wait $!; done 2>/dev/null`

// RunBackground implements BackgroundRunner. The context bounds only the wait for
// the line, which must not be empty. Stop returns once the shell has ended.
func (s *Session) RunBackground(ctx context.Context, text string) (line string, stop func(), err error) {
	j, err := s.start(ctx, wire.Request{
		Script: fmt.Sprintf(backgroundScript, text), Silence: s.silence, MaxOutput: DefaultMaxOutput,
	})
	if err != nil {
		return "", nil, err
	}
	stopKeepAlive := j.keepAlive(s.silence / 6)
	ctx, cancel := context.WithTimeoutCause(ctx, DefaultTimeout,
		fmt.Errorf("%w: the shell printed no line within %s", ErrTimeout, DefaultTimeout))
	defer cancel()
	select {
	case line = <-j.reply.FirstLine():
	case <-j.reply.Done():
	case <-j.process.Done():
	case <-ctx.Done():
		err = interruption(ctx)
	}
	select {
	case line = <-j.reply.FirstLine(): // the line and the end arrived together
	default:
	}
	if line != "" {
		return line, sync.OnceFunc(func() {
			stopKeepAlive()
			_, _ = j.terminate() // the caller needs only that the shell is gone
		}), nil
	}

	stopKeepAlive()
	if err != nil {
		_, err = j.finish(err)
		return "", nil, err
	}
	result, err := j.terminate()
	if err == nil {
		err = fmt.Errorf("the shell printed no line: %s", words.Excerpt(string(result.Stderr)))
	}
	return "", nil, err
}

// keepAlive tells the target at intervals that the controller lives.
func (j *job) keepAlive(interval time.Duration) (stop func()) {
	quit := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		for {
			select {
			case <-time.After(interval):
				j.send(wire.Alive)
			case <-j.process.Done():
				return
			case <-quit:
				return
			}
		}
	})
	return func() {
		close(quit)
		sending.Wait()
	}
}

// terminate ends a background shell. If TERM is enough, it does not wait the second that KILL takes.
func (j *job) terminate() (Result, error) {
	j.send(wire.Terminate)
	select {
	case <-j.reply.Done():
	case <-j.process.Done():
	case <-time.After(stopTimeout):
	}
	return j.finish(nil)
}
