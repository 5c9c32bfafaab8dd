package cli

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// output is stdout. It remembers its first failure, so that no command needs to check each line.
type output struct {
	*os.File
	failure error
}

func (o *output) Write(data []byte) (int, error) {
	n, err := o.File.Write(data)
	if o.failure == nil && !errors.Is(err, syscall.EPIPE) { // a reader such as head has merely seen enough
		o.failure = err
	}
	return n, err
}

// lostOutput is the error of a command that did its work, and could not say so.
func (a *app) lostOutput() error {
	if a.changing.Load() {
		return fmt.Errorf("the result cannot be written (%w); changes may have been made, and `eetune status` lists them",
			a.stdout.failure)
	}
	return fmt.Errorf("the result cannot be written: %w", a.stdout.failure)
}
