package relay

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

// This file decides when a host may have changed. A resident then gets no task until a new become and a new Python have
// been compared with it.

// A task or a pause that takes longWait may have been waiting for something else to change a host. Only tests set it.
var longWait = 2 * time.Second

const (
	// maxUnchecked bounds the lag of a change that the playbook has no part in.
	maxUnchecked = 30 * time.Second
	// maxResult is the most of a module's output that is read for its result.
	maxResult = 4 << 20
)

// changes lists the tasks that may have changed any host. One host may be another's directory server, or hold its jail.
type changes struct {
	mu sync.Mutex
	// tasks has "" for a wait, which is no host's own.
	tasks []string
	// requests counts those under way, and quietSince is when the last one ended.
	requests   int
	quietSince time.Time
}

func (c *changes) add(task string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tasks = append(c.tasks, task)
}

func (c *changes) all() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tasks
}

// beginRequest notices that Ansible has been busy without the relay, as in a pause. It returns a function for the request's end.
func (r *relay) beginRequest() (end func()) {
	c := &r.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.requests++; c.requests == 1 && time.Since(c.quietSince) > longWait {
		c.tasks = append(c.tasks, "")
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.requests, c.quietSince = c.requests-1, time.Now()
	}
}

// noteChange takes note of a task that may have changed a host. The login is nil if the relay has none there.
func (r *relay) noteChange(l *login, task string) {
	if task != "" {
		r.changes.add(task)
	}
	if l != nil {
		l.doubt()
	}
}

// catchUp has a login take note of what has happened since its last request.
// If it has run a task itself, its own result counts in place of the other hosts'.
func (l *login) catchUp(ctx context.Context, req *request, changed []string) {
	l.catchingUp.Lock()
	defer l.catchingUp.Unlock()
	l.mu.Lock()
	l.ran[req.Task] = req.Task != ""
	isNew, others := l.lastRun == 0, changed[min(l.caughtUp, len(changed)):]
	mayDiffer := slices.ContainsFunc(others, func(task string) bool { return !l.ran[task] })
	l.caughtUp += len(others)
	persist := l.route.Endpoint.Persist
	hasExpired := l.master != nil && persist > 0 && l.inUse == 0 && l.lastRun == req.Run && time.Since(l.lastUsed) > persist
	l.mu.Unlock()
	if hasExpired {
		l.end(ctx)
	} else if mayDiffer && !isNew {
		l.doubt()
	}
}

// mayHaveChanged believes only a module that has succeeded, and says that it has changed nothing.
func (l *login) mayHaveChanged(req *request, exit resident.Exit, printed []byte) bool {
	_, text, _ := bytes.Cut(printed, []byte("{"))
	text = fmt.Append(nil, "{", string(text))
	result := gjson.GetManyBytes(text, "changed", "failed", "ansible_job_id", "finished")
	changed, failed, job, finished := isTrue(result[0]), isTrue(result[1]), result[2].Str, result[3]
	l.mu.Lock()
	defer l.mu.Unlock()
	hadJobs := len(l.jobs) > 0
	if finished.Bool() {
		delete(l.jobs, job)
	} else if job != "" && finished.Exists() { // the cleanup after a job names it too
		l.jobs[job] = true
	}
	switch {
	case hadJobs || job != "", exit.Took > longWait, exit == resident.Exit{}:
		return true
	case req.CheckMode:
		return false
	}
	return changed || failed || exit.Status != 0 || !gjson.ValidBytes(text)
}

// isTrue goes by Python's rule, as Ansible does, by which any text is true.
func isTrue(value gjson.Result) bool {
	return value.Bool() || value.Str != "" || value.Type == gjson.JSON
}

// doubt marks all that a login has learnt of its host as out of date.
func (l *login) doubt() {
	// Without ControlPersist, Ansible's next command would also see what a new login sees.
	if l.spec.Kind() == "ssh" && l.master == nil {
		l.retire()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.doubts++
	for key := range l.refusals {
		if key.python != (python{}) { // it may have been installed
			delete(l.refusals, key)
		}
	}
	for about := range l.answers {
		if strings.HasPrefix(about, "~") {
			delete(l.answers, about)
		}
	}
}
