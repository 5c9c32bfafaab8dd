package wire

import (
	"bytes"
	"encoding/hex"
	"io"
	"regexp"
	"slices"
	"strconv"
	"sync"
)

// A State says how far a Reply has got.
type State int

// Every state but Running is final.
const (
	Running   State = iota
	Ended           // by itself
	Stopped         // by a control message or by the target's timer
	OverLimit       // past MaxOutput
	Garbled
)

// A Reply collects the answer to one Request. It is safe for concurrent use.
type Reply struct {
	mark  []byte
	limit int
	line  chan string
	done  chan struct{}

	mu             sync.Mutex
	stdout, stderr stream
	sawLine        bool
	state          State
	status         int
}

// A stream is the script's output, then the mark, then a trailer up to a semicolon.
type stream struct {
	data     []byte
	length   int // how much of data is surely the script's
	marked   bool
	complete bool
}

// NewReply returns the collector for r.
func NewReply(r Request) *Reply {
	return &Reply{mark: []byte(r.Mark), limit: r.MaxOutput, line: make(chan string, 1), done: make(chan struct{})}
}

// Streams returns the writers for what the target prints after Ready. They
// never fail, so that a script that prints too much can still be told to stop.
func (r *Reply) Streams() (stdout, stderr io.Writer) {
	return writer{r, &r.stdout}, writer{r, &r.stderr}
}

// FirstLine delivers the first line of stdout.
func (r *Reply) FirstLine() <-chan string { return r.line }

// Done is closed when the state is final.
func (r *Reply) Done() <-chan struct{} { return r.done }

// Result returns the script's output so far.
func (r *Reply) Result() (stdout, stderr []byte, status int, state State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stdout, stderr = r.stdout.output(), r.stderr.output()
	stdout = stdout[:min(len(stdout), r.limit)]
	stderr = stderr[:min(len(stderr), r.limit-len(stdout))]
	return slices.Clip(stdout), slices.Clip(stderr), r.status, r.state
}

type writer struct {
	*Reply
	to *stream
}

func (w writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state != Running || w.to.complete {
		return len(p), nil
	}
	seen := w.to.length
	w.to.add(p, w.mark)
	if w.to == &w.stdout && !w.sawLine {
		if i := bytes.IndexByte(w.to.data[seen:w.to.length], '\n'); i >= 0 {
			w.sawLine = true
			w.line <- string(w.to.data[:seen+i])
		}
	}
	if w.state = w.parse(); w.state != Running {
		close(w.done)
	}
	return len(p), nil
}

func (s *stream) add(p, mark []byte) {
	s.data = append(s.data, p...)
	if !s.marked {
		i := bytes.Index(s.data[s.length:], mark)
		if i < 0 {
			s.length = len(s.data) - overlap(s.data, mark)
			return
		}
		s.length, s.marked = s.length+i, true
	}
	s.complete = bytes.IndexByte(s.data[max(s.length, len(s.data)-len(p)):], ';') >= 0
}

func (s *stream) output() []byte {
	if s.marked {
		return s.data[:s.length]
	}
	return s.data
}

// overlap returns the length of the longest start of mark with which data ends.
func overlap(data, mark []byte) int {
	n := len(mark)
	for !bytes.HasSuffix(data, mark[:n]) {
		n--
	}
	return n
}

var trailer = regexp.MustCompile(`^ (ended|stopped) (pipes|terminal) `)

func (r *Reply) parse() State {
	const bytesPerHexByte, slack = 5, 1024 // the BSDs' od pads generously
	switch {
	case r.stdout.length+r.stderr.length > r.limit,
		(len(r.stdout.data)+len(r.stderr.data)-slack)/bytesPerHexByte > r.limit:
		return OverLimit
	case !r.stdout.complete:
		return Running
	}
	text, _, _ := bytes.Cut(r.stdout.data[r.stdout.length+len(r.mark):], []byte(";"))
	match := trailer.FindSubmatch(text)
	switch {
	case bytes.HasPrefix(text, []byte(" overlimit")):
		return OverLimit
	case match == nil:
		return Garbled
	case string(match[2]) == "pipes" && !r.stderr.complete:
		return Running
	}
	// The status may fall anywhere in the hexadecimal, which another process writes.
	before, rest, _ := bytes.Cut(text[len(match[0]):], []byte("<"))
	number, after, _ := bytes.Cut(rest, []byte(">"))
	if string(match[2]) == "terminal" {
		stderr, err := hex.AppendDecode(nil,
			slices.DeleteFunc(slices.Concat(before, after), func(c byte) bool { return c <= ' ' }))
		if err != nil {
			return Garbled
		}
		r.stderr = stream{data: stderr, length: len(stderr)}
	}
	var err error
	r.status, err = strconv.Atoi(string(number))
	switch {
	case r.stdout.length+r.stderr.length > r.limit:
		return OverLimit
	case string(match[1]) == "stopped":
		return Stopped
	case err != nil:
		return Garbled
	}
	return Ended
}
