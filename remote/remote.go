// Package remote runs POSIX sh scripts on a target.
//
// Callers see [Runner]. Below it, a transport (SSH, local, a container) starts
// processes, and wrappers (sudo, doas, su, jexec) compose over any transport.
package remote

import (
	"context"
	"time"
)

// Bounds that apply to a Script which sets none.
const (
	DefaultTimeout   = time.Minute
	DefaultMaxOutput = 16 << 20
)

// A Script is run by /bin/sh, whatever the login shell is. Neither its text nor
// its input appears in a process list.
type Script struct {
	Text      string
	Stdin     []byte
	Timeout   time.Duration
	MaxOutput int // for stdout and stderr together
}

// A Result holds the script's own output, byte for byte: banners, profiles and
// password prompts are not part of it.
type Result struct {
	Stdout []byte
	Stderr []byte
	Status int
}

// A Runner runs scripts on one target, and is safe for concurrent use.
type Runner interface {
	// Run returns an error only when the script did not run to its end; a
	// non-zero status is a Result. On an error the Result holds the output so
	// far, and the script's process group is ended.
	Run(ctx context.Context, script Script) (Result, error)
}

// A BackgroundRunner can keep a shell running on the target for as long as the
// controller lives, for example to own a lock.
type BackgroundRunner interface {
	// RunBackground runs text in a shell and returns the first line that it prints.
	// The shell then lives until stop is called, the controller dies, or the
	// controller has been silent for half a minute.
	RunBackground(ctx context.Context, text string) (line string, stop func(), err error)
}
