package remote

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/eetune/eetune/remote/internal/wire"
	"github.com/eetune/eetune/remote/internal/words"
)

// holdScript turns signals into exits, so that the text's EXIT trap runs, and
// prints a line in case the text printed none. Its second trap also ends a sleep
// that started just after the signal; the null job keeps $! off the text's jobs.
const holdScript = `trap exit TERM HUP; %s
echo
: &
trap 'kill -KILL $!; wait $!; exit' TERM HUP
while :; do sleep 3600 & wait $!; done 2>/dev/null`

// Hold implements Holder. The context bounds only the wait for the line, which
// must not be empty. Release returns once the shell has ended.
func (s *Session) Hold(ctx context.Context, text string) (line string, release func(), err error) {
	j, err := s.start(ctx, wire.Request{Script: fmt.Sprintf(holdScript, text), Silence: s.silence, MaxOutput: DefaultMaxOutput})
	if err != nil {
		return "", nil, err
	}
	stopBeating := j.beat(s.silence / 6)
	ctx, cancel := context.WithTimeoutCause(ctx, DefaultTimeout, fmt.Errorf("%w: the shell printed no line within %s", ErrTimeout, DefaultTimeout))
	defer cancel()
	select {
	case line = <-j.reply.FirstLine():
	case <-j.reply.Done():
	case <-j.process.Done():
	case <-ctx.Done():
		err = interruption(ctx)
	}
	select {
	case line = <-j.reply.FirstLine(): // it came together with the end
	default:
	}
	if line != "" {
		return line, sync.OnceFunc(func() {
			stopBeating()
			_, _ = j.release() // however the shell ended, it is gone
		}), nil
	}

	stopBeating()
	if err != nil {
		_, err = j.finish(err)
		return "", nil, err
	}
	result, err := j.release()
	if err == nil {
		err = fmt.Errorf("the shell printed no line: %s", words.Excerpt(string(result.Stderr)))
	}
	return "", nil, err
}

// beat tells the target at intervals that the controller lives.
func (j *job) beat(interval time.Duration) (stop func()) {
	quit := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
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
		beating.Wait()
	}
}

// release ends a held shell, without the second's wait for KILL if TERM suffices.
func (j *job) release() (Result, error) {
	j.send(wire.Release)
	select {
	case <-j.reply.Done():
	case <-j.process.Done():
	case <-time.After(stopTimeout):
	}
	return j.finish(nil)
}
