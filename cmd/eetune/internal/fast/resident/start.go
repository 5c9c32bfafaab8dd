package resident

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
	"github.com/eetune/eetune/remote"
)

//go:embed python/*.py
var sources embed.FS

// boot is the command that sudo logs. It holds no dollar sign, which "sudo -i" would let a login shell expand.
// It spells its answer with quotes, so that an error message that repeats the command is not taken for it.
const (
	boot = `: eetune fast connection; if test -t 0; then stty raw -echo -iexten; echo eetune-"terminal"; else echo eetune-"pipe"; fi; ` +
		"eval \"`dd bs=1 count=32 2>/dev/null`\""
	// readLine is the 32 bytes that boot reads.
	readLine = `IFS= read -r line; eval "$line" `

	maxPreamble = 1 << 20
)

// A Shell has got past the login's profile and become, and waits to be told which Python to turn into.
type Shell struct {
	r      *Resident
	output *bufio.Reader
	stderr *excerpt
}

// StartShell starts a shell. Its errors are the transport's, or [NotStarted].
func StartShell(ctx context.Context, t remote.Transport) (*Shell, error) {
	output, input := io.Pipe()
	r := &Resident{output: output, done: make(chan struct{}), calls: map[int]*call{}}
	s := &Shell{r: r, output: bufio.NewReader(readerFunc(r.read)), stderr: new(excerpt)}
	// The output is read from the first, as a wrapper may write to it before Start returns.
	answer := s.awaitLine("eetune-pipe", "eetune-terminal")
	var err error
	if r.process, err = t.Start(ctx, remote.Command{Args: []string{"/bin/sh", "-c", boot}, Stdout: input, Stderr: s.stderr}); err != nil {
		output.Close()
		return nil, err
	}
	go func() {
		<-r.process.Done()
		input.Close()
	}()
	line, err := s.await(ctx, answer)
	r.terminal = line == "eetune-terminal"
	return s, err
}

type answer struct {
	line string
	err  error
}

// awaitLine reads up to one of the given lines, past whatever a profile or Python's start prints.
func (s *Shell) awaitLine(wanted ...string) <-chan answer {
	result := make(chan answer, 1)
	go func() {
		for read := 0; read < maxPreamble; {
			line, err := s.output.ReadSlice('\n')
			for _, each := range wanted {
				if err == nil && bytes.HasSuffix(bytes.TrimRight(line, "\r\n"), []byte(each)) {
					result <- answer{line: each}
					return
				}
			}
			_, _ = s.stderr.Write(line) // on a terminal, this is where errors come
			if read += len(line); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				result <- answer{err: err}
				return
			}
		}
		result <- answer{err: frame.ErrRubbish}
	}()
	return result
}

// await ends the shell unless the answer comes.
func (s *Shell) await(ctx context.Context, result <-chan answer) (string, error) {
	var a answer
	select {
	case a = <-result:
	case <-ctx.Done():
		a.err = context.Cause(ctx)
	}
	if a.err == nil {
		return a.line, nil
	}
	err := error(NotStarted{Reason: cmp.Or(s.stderr.String(), a.err.Error())})
	if errors.Is(a.err, io.EOF) && errors.Is(s.r.process.Err(), remote.ErrLost) {
		err = s.r.process.Err()
	}
	s.r.end(err)
	return "", err
}

// Close ends a shell that is not wanted after all.
func (s *Shell) Close() { s.r.end(NotStarted{Reason: "it was not needed"}) }

// A Python says how to start one.
type Python struct {
	// Command is one line for the shell. It ends with "exec" and the interpreter, to which arguments are added.
	Command string
	// Interpreter is a file whose change makes the resident stale.
	Interpreter string
	// Nofile, unless it is 0, is the soft limit on open files.
	Nofile int
}

// Start turns the shell into a resident. The resident and the relay each give up after that much silence.
// loginUser is the user whose groups and profile come before become.
func (s *Shell) Start(ctx context.Context, python Python, loginUser string, silence time.Duration) (*Resident, error) {
	r := s.r
	settings := fmt.Sprintf(`{"login_user": %s, "interpreter": %s, "nofile": %d, "silence": %d}`,
		quote(loginUser), quote(python.Interpreter), python.Nofile, int(silence.Seconds()))
	started := s.awaitLine("eetune-resident")
	go func() { // a write blocks until Python reads
		_, _ = io.WriteString(r.process, readLine+python.Command+` -c 'import sys; exec(sys.stdin.readline())' "$PATH" "$LC_CTYPE" eetune`+"\n"+
			program()+`sys.modules["eetune_resident"].main(`+settings+")\n")
	}()
	if _, err := s.await(ctx, started); err != nil {
		return nil, err
	}
	frames, hello := r.frames(s.output), make(chan answer, 1)
	go func() {
		var m message
		_, err := frame.Read(frames, &m, limits)
		r.Root = m.Root
		if hello <- (answer{err: err}); err == nil {
			r.end(r.lost(r.receive(frames), s.stderr))
		}
	}()
	if _, err := s.await(ctx, hello); err != nil {
		return nil, err
	}
	go r.keepAlive(silence)
	return r, nil
}

// lost words the end of a resident's output.
func (r *Resident) lost(err error, stderr *excerpt) error {
	switch ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
	case ended && errors.Is(r.process.Err(), remote.ErrLost):
		return r.process.Err()
	case ended:
		return fmt.Errorf("%w: eetune's Python on the host has ended (%s); see whether the host is shutting down, or short of memory",
			remote.ErrLost, cmp.Or(stderr.String(), fmt.Sprint(r.process.Err())))
	}
	return fmt.Errorf("%w: %w; see what else writes to the login's output, or run without the fast connection", remote.ErrLost, err)
}

// program returns Python statements, on one line, that load the resident's modules.
// They first take the working folder off the path, as anyone may have put a module there.
var program = sync.OnceValue(func() string {
	text := `sys.path[:] = [path for path in sys.path if path]; `
	for _, name := range []string{"wire", "files", "watch", "library", "task", "resident"} {
		name = "eetune_" + name
		source, err := sources.ReadFile("python/" + name + ".py")
		if err != nil {
			panic(err) // it is embedded
		}
		text += fmt.Sprintf(`module = sys.modules[%[1]q] = type(sys)(%[1]q); exec(compile(%[2]s, %[1]q, "exec"), module.__dict__); `, name, quote(string(source)))
	}
	return text + "del module; "
})

// quote writes a string for Python, whose escapes for ASCII are Go's.
func quote(s string) string { return strconv.QuoteToASCII(s) }

// An excerpt keeps the end of what is written to it.
type excerpt struct {
	mu   sync.Mutex
	text []byte
}

func (e *excerpt) Write(p []byte) (int, error) {
	const keep = 300
	e.mu.Lock()
	defer e.mu.Unlock()
	e.text = append(e.text, p[max(len(p)-keep, 0):]...)
	e.text = e.text[max(len(e.text)-keep, 0):]
	return len(p), nil
}

func (e *excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(strings.Fields(string(e.text)), " ")
}
