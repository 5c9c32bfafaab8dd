//go:build !linux

package rewrite

import (
	"errors"
	"os"
)

// copyAttributes declines, as FreeBSD and macOS show ACLs only through their C libraries. The file is then written over.
func copyAttributes(string, *os.File) error { return errors.ErrUnsupported }
