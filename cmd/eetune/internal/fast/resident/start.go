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

	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
	"github.com/eetune/eetune/remote"
)

//go:embed python/*.py
var sources embed.FS

// boot is the command that sudo logs. It holds no dollar sign, which "sudo -i" would let a login shell expand.
// It spells its answer with quotes, so that an error message that repeats the command is not taken for it.
const (
	boot = `: eetune fast connection; ` +
		`if test -t 0; then stty raw -echo -iexten; echo eetune-"terminal"; else echo eetune-"pipe"; fi; ` +
		"eval \"`dd bs=1 count=32 2>/dev/null`\""
	// readLine is the 32 bytes that boot reads.
	readLine = `IFS= read -r line; eval "$line" `

	maxPreamble = 1 << 20
)

// ErrNoPython marks the failure of a start at which the shell was reached, past any become.
var ErrNoPython = errors.New("Python did not start") //nolint:staticcheck // it is a name

// A Launch says how to start a Python. Nothing of it but the interpreter stands in the arguments of a process.
type Launch struct {
	// Python is one line for the shell. It ends with "exec" and the interpreter, to which arguments are added.
	Python string
	// Wrap, if set, puts become or the like around the shell.
	Wrap func(remote.Transport) remote.Transport
	// NeverPrompts says that nothing reads the input before the shell does. It is then sent ahead, which spares a round trip.
	NeverPrompts bool
	// WillBeKept spares another, for a Python that there is nothing to compare with.
	WillBeKept bool
}

func (l Launch) input() string {
	input := readLine + `export EETUNE_PATH="$PATH" EETUNE_LC_CTYPE="$LC_CTYPE"; ` +
		l.Python + ` -c 'import sys; exec(sys.stdin.readline())' eetune` + "\n" + reportProgram()
	if l.WillBeKept {
		return input + residentProgram()
	}
	return input
}

// A Candidate is a new Python that has said what it has started out with, and waits to be kept as a resident, or dismissed.
type Candidate struct {
	// Report is the same for two Pythons if they have the same user, limits, environment, folder and interpreter.
	Report string

	r          *Resident
	output     *bufio.Reader
	stderr     *excerpt
	hasProgram bool
}

// Start starts a Python. Its errors are the transport's, or [NotStarted].
func Start(ctx context.Context, t remote.Transport, launch Launch) (*Candidate, error) {
	output, input := io.Pipe()
	r := &Resident{output: output, done: make(chan struct{}), calls: map[int]*call{}}
	c := &Candidate{r: r, output: bufio.NewReader(readerFunc(r.read)), stderr: new(excerpt), hasProgram: launch.WillBeKept}
	early := &inputAhead{Transport: t, input: launch.input()}
	if launch.NeverPrompts {
		t = early
	}
	if launch.Wrap != nil {
		t = launch.Wrap(t)
	}
	// The output is read from the first, as a wrapper may write to it before Start returns.
	shell := c.awaitLine("eetune-pipe", "eetune-terminal")
	var err error
	command := remote.Command{Args: []string{"/bin/sh", "-c", boot}, Stdout: input, Stderr: c.stderr}
	if r.process, err = t.Start(ctx, command); err != nil {
		output.Close()
		return nil, err
	}
	go func() {
		<-r.process.Done()
		input.Close()
	}()
	line, err := c.await(ctx, shell)
	if err != nil {
		return nil, err
	}
	if r.terminal = strings.HasSuffix(line, "eetune-terminal"); !early.sent {
		// A write blocks until it is read.
		go io.WriteString(r.process, early.input) //nolint:errcheck // a failure shows as the end of the process
	}
	if c.Report, err = c.await(ctx, c.awaitLine(" eetune-report")); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoPython, err)
	}
	return c, nil
}

// inputAhead writes a process's input as soon as it has started. A terminal would echo that, and get it only by the line.
type inputAhead struct {
	remote.Transport
	input string
	sent  bool
}

func (t *inputAhead) Start(ctx context.Context, cmd remote.Command) (remote.Process, error) {
	p, err := t.Transport.Start(ctx, cmd)
	if t.sent = err == nil && !cmd.TTY; t.sent {
		go io.WriteString(p, t.input) //nolint:errcheck // a failure shows as the end of the process
	}
	return p, err
}

type answer struct {
	line string
	err  error
}

// awaitLine reads up to a line with one of the given endings, past whatever a profile or Python's start prints.
func (c *Candidate) awaitLine(endings ...string) <-chan answer {
	result := make(chan answer, 1)
	go func() {
		for read := 0; read < maxPreamble; {
			line, err := c.output.ReadSlice('\n')
			for _, ending := range endings {
				if text := bytes.TrimRight(line, "\r\n"); err == nil && bytes.HasSuffix(text, []byte(ending)) {
					result <- answer{line: string(text)}
					return
				}
			}
			_, _ = c.stderr.Write(line) // on a terminal, this is where errors come
			if read += len(line); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				result <- answer{err: err}
				return
			}
		}
		result <- answer{err: frame.ErrBadFrame}
	}()
	return result
}

// await ends the candidate unless the answer comes.
func (c *Candidate) await(ctx context.Context, result <-chan answer) (string, error) {
	var a answer
	select {
	case a = <-result:
	case <-ctx.Done():
		a.err = context.Cause(ctx)
	}
	if a.err == nil {
		return a.line, nil
	}
	err := error(NotStarted{Reason: cmp.Or(c.stderr.String(), a.err.Error())})
	if errors.Is(a.err, io.EOF) && errors.Is(c.r.process.Err(), remote.ErrLost) {
		err = c.r.process.Err()
	}
	c.r.end(err)
	return "", err
}

// Dismiss ends a Python that is not needed. The channel is closed once its process has ended.
func (c *Candidate) Dismiss() <-chan struct{} {
	go c.r.leave([]byte("\n"))
	c.r.output.Close()
	return c.r.Exited()
}

// Keep turns the candidate into a resident.
func (c *Candidate) Keep(ctx context.Context) (*Resident, error) {
	r, started := c.r, c.awaitLine("eetune-resident")
	if !c.hasProgram {
		go io.WriteString(r.process, residentProgram()) //nolint:errcheck // a failure shows as the end of the process
	}
	if _, err := c.await(ctx, started); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoPython, err)
	}
	frames, hello := r.frames(c.output), make(chan answer, 1)
	go func() {
		var m message
		_, err := frame.Read(frames, &m, limits)
		if hello <- (answer{err: err}); err == nil {
			r.end(r.lost(r.receive(frames), c.stderr))
		}
	}()
	if _, err := c.await(ctx, hello); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoPython, err)
	}
	go r.keepAlive()
	return r, nil
}

// lost words the end of a resident's output.
func (r *Resident) lost(err error, stderr *excerpt) error {
	switch ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
	case errors.Is(err, errRetired):
		return err
	case ended && errors.Is(r.process.Err(), remote.ErrLost):
		return r.process.Err()
	case ended:
		return fmt.Errorf("%w: eetune's Python on the host has ended (%s); "+
			"see whether the host is shutting down, or short of memory",
			remote.ErrLost, cmp.Or(stderr.String(), fmt.Sprint(r.process.Err())))
	}
	return fmt.Errorf("%w: %w; see what else writes to the login's output, or run without the fast connection",
		remote.ErrLost, err)
}

var (
	// This first takes the working folder off the path, as anyone may have put a module there.
	reportProgram = sync.OnceValue(func() string {
		return `sys.path[:] = [path for path in sys.path if path]; ` + load("report") +
			"module.report(); exec(sys.stdin.readline())\n"
	})
	residentProgram = sync.OnceValue(func() string {
		return load("wire", "files", "watch", "library", "preload", "forker", "child", "exit", "task", "resident") +
			"module.main()\n"
	})
)

// load returns Python statements, on one line, that import modules of the resident's. They leave the last one in a variable.
func load(names ...string) (text string) {
	for _, name := range names {
		name = "eetune_" + name
		source, err := sources.ReadFile("python/" + name + ".py")
		if err != nil {
			panic(err) // it is embedded
		}
		// Python's escapes for ASCII are Go's.
		text += fmt.Sprintf(`module = sys.modules[%[1]q] = type(sys)(%[1]q); `+
			`exec(compile(%[2]s, %[1]q, "exec"), module.__dict__); `,
			name, strconv.QuoteToASCII(string(source)))
	}
	return text
}
