package remote

import (
	"context"
	"fmt"
	"strings"

	"github.com/eetune/eetune/remote/internal/words"
)

// Quote returns s as one word of a Script.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Output runs a script and returns its stdout. A status other than zero is an
// error that carries the end of its stderr.
func Output(ctx context.Context, r Runner, s Script) ([]byte, error) {
	result, err := r.Run(ctx, s)
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("%s (exit status %d)", words.Excerpt(string(result.Stderr)), result.Status)
	}
	return result.Stdout, err
}
