package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// Progress shows work as it goes: one live line on a terminal, and in a pipe a line for each host, and one during each long wait.
type Progress struct {
	terminal *Terminal

	mu              sync.Mutex
	phase           string
	began, lastLine time.Time
	done, total     int
	steps           map[string]string // by subject
}

// longestSilence is how long a pipe goes without a line while work goes on.
const longestSilence = 15 * time.Second

// NewProgress writes to w.
func NewProgress(w io.Writer) *Progress { return &Progress{terminal: NewTerminal(w)} }

// Start begins a phase of total subjects, which lasts until stop is called.
func (p *Progress) Start(phase string, total int) (stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.phase, p.began, p.done, p.total, p.steps = phase, time.Now(), 0, total, map[string]string{}
	p.lastLine = p.began
	quit, gone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(gone)
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-tick:
				p.draw()
			case <-quit:
				_, _ = p.Write(nil)
				return
			}
		}
	}()
	return func() { close(quit); <-gone }
}

// Begin is Start for one long piece of work. A pipe gets a line for it.
func (p *Progress) Begin(what string) (stop func()) {
	if p.terminal.width == 0 {
		p.Pause(func() { p.terminal.Say("%s", what) })
	}
	return p.Start(what, 0)
}

// Step notes what a subject is at.
func (p *Progress) Step(subject, step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.steps != nil {
		p.steps[subject] = step
	}
}

// Done notes a subject's result.
func (p *Progress) Done(r result.Host) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	delete(p.steps, r.Name)
	if p.terminal.width == 0 {
		p.lastLine = time.Now()
		p.terminal.Say("%s %d/%d: %s %s", p.phase, p.done, p.total, r.Name, r.Status)
	}
}

// Write lets a log line take the place of the live one.
func (p *Progress) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	return p.terminal.w.Write(line)
}

// Tell writes a line that is no part of any report. A pipe or a file gets the second text.
func (p *Progress) Tell(onTerminal, inLog string) {
	if p.terminal.width == 0 {
		onTerminal = inLog
	}
	p.Pause(func() { p.terminal.Say("%s", onTerminal) })
}

// Pause keeps the live line away while ask uses the terminal.
func (p *Progress) Pause(ask func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	ask()
}

func (p *Progress) erase() {
	if p.terminal.width > 0 {
		fmt.Fprint(p.terminal.w, "\r\x1b[K")
	}
}

func (p *Progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal.width == 0 && time.Since(p.lastLine) < longestSilence {
		return
	}
	elapsed := time.Since(p.began).Truncate(time.Second)
	parts := []string{fmt.Sprintf("%s %d/%d, %s", p.phase, p.done, p.total, elapsed)}
	if p.total == 0 {
		parts[0] = fmt.Sprintf("%s: still running after %s", p.phase, elapsed)
	}
	for _, subject := range slices.Sorted(maps.Keys(p.steps)) {
		parts = append(parts, subject+": "+p.steps[subject])
	}
	if p.terminal.width == 0 {
		p.lastLine = time.Now()
		p.terminal.Say("%.200s", strings.Join(parts, " | "))
		return
	}
	fmt.Fprintf(p.terminal.w, "\r%.*s\x1b[K", p.terminal.width-1, Safe(strings.Join(parts, " | ")))
}
