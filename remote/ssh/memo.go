package ssh

import (
	"context"
	"sync"
)

// A memo makes each value once, however many ask at the same time. A failure is
// shared by those who were waiting, and then forgotten.
type memo[V any] struct {
	mu      sync.Mutex
	entries map[string]*memoEntry[V]
}

type memoEntry[V any] struct {
	ready chan struct{}
	value V
	err   error
}

// get returns the value for key. Build runs on even if ctx ends, since others may need it.
func (m *memo[V]) get(ctx context.Context, key string, build func() (V, error)) (V, error) {
	m.mu.Lock()
	e := m.entries[key]
	if e == nil {
		e = &memoEntry[V]{ready: make(chan struct{})}
		if m.entries == nil {
			m.entries = map[string]*memoEntry[V]{}
		}
		m.entries[key] = e
		go func() {
			if e.value, e.err = build(); e.err != nil {
				m.forget(key)
			}
			close(e.ready)
		}()
	}
	m.mu.Unlock()
	select {
	case <-e.ready:
		return e.value, e.err
	case <-ctx.Done():
		var zero V
		return zero, context.Cause(ctx)
	}
}

func (m *memo[V]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// maxAtOnce stays under sshd's stock MaxStartups and MaxSessions, both 10. It
// also bounds the descriptors that "ssh -G" processes take.
const maxAtOnce = 8

// A limiter lets maxAtOnce callers with the same key proceed at a time.
type limiter struct{ slots sync.Map }

func (l *limiter) acquire(ctx context.Context, key string) (release func(), err error) {
	stored, _ := l.slots.LoadOrStore(key, make(chan struct{}, maxAtOnce))
	slots := stored.(chan struct{})
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
