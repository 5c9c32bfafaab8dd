package remote

import (
	"context"
	"errors"
	"fmt"
)

// Kinds of failure, for errors.Is. The message around one gives the cause and
// the next step, and leaves naming the host to the caller.
var (
	ErrUnreachable = errors.New("unreachable")     // dial, host key, login; an unknown or stopped jail or container
	ErrLost        = errors.New("connection lost") // the script may have run in part
	ErrBecome      = errors.New("become failed")   // the script did not start
	ErrTimeout     = errors.New("timed out")
	ErrOutputLimit = errors.New("too much output")
)

// interruption returns why ctx ended. A passed deadline is also an ErrTimeout.
func interruption(ctx context.Context) error {
	err := context.Cause(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: %w", ErrTimeout, err)
	case errors.Is(ctx.Err(), context.Canceled) && !errors.Is(err, context.Canceled):
		return fmt.Errorf("%w: %w", context.Canceled, err)
	}
	return err
}
