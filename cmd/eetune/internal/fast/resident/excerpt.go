package resident

import (
	"strings"
	"sync"
)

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
