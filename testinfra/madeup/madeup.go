// Package madeup writes the events of playbook runs that never took place, for tests of what is done with a recording.
package madeup

import (
	"bufio"
	"fmt"
	"io"
	"slices"
)

// A Run is a playbook of one play under the linear strategy. Times are in milliseconds.
type Run struct {
	Hosts, Tasks, Forks int
	// Module, if set, gives a module's own time, which is otherwise 20.
	Module func(task, host int) float64
	// Name, if set, names the tasks.
	Name func(task int) string
}

// What each run of a task costs besides its module, and what starting Ansible and each run cost.
const (
	Overhead = 200
	Worker   = 30
	Startup  = 1000
	Dispatch = 2
)

// Write writes the events as the callback eetune.host.profile does.
func (r Run) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	const epoch = 1.7e12
	event := func(at float64, format string, args ...any) {
		fmt.Fprintf(out, `{"event":`+format+`,"ms":%.1f}`+"\n", append(args, epoch+at)...)
	}
	event(0, `"recording","version":1`)
	event(Startup/2, `"playbook","ansible":"2.20.0","forks":%d,"cpus":64,"libyaml":true`, r.Forks)
	event(Startup/2, `"play","play":0,"name":"site","where":"site.yml:1"`)
	clock, run := float64(Startup-Dispatch), 0
	for task := range r.Tasks {
		name := fmt.Sprint("task ", task)
		if r.Name != nil {
			name = r.Name(task)
		}
		event(clock, `"step"`)
		event(clock, `"task","task":%d,"about":{"name":%q,"action":"file","role":"role%d","where":"site.yml:%d"}`, task, name, task/20, task+3)
		var ends []float64
		for host := range r.Hosts {
			if slices.Sort(ends); len(ends) >= r.Forks {
				clock, ends = max(clock, ends[0]), ends[1:]
			}
			module := 20.0
			if r.Module != nil {
				module = r.Module(task, host)
			}
			clock, run = clock+Dispatch, run+1
			end := clock + Worker + Overhead + module
			event(clock, `"start","run":%d,"task":%d,"host":"web%d","parts":[{"kind":"idle","ms":5.1,"count":1},{"kind":"controller","ms":%d,"count":1}]`, run, task, host, Dispatch)
			event(end, `"worked","run":%d,"parts":[{"kind":"controller","ms":%d,"count":2},{"kind":"template","ms":10,"count":1},{"kind":"login","ms":20,"count":1},{"kind":"module","ms":%.1f,"count":0}],"doing":"controller","shared":true,"cpu_ms":30`,
				run, Worker-10, Overhead-20+module)
			event(end, `"result","run":%d,"status":"ok"`, run)
			ends = append(ends, end)
		}
		clock = slices.Max(ends)
	}
	event(clock, `"stats","exit_status":0,"cpu_ms":900`)
	return out.Flush()
}
