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
	// Where, if set, gives a task's role and place.
	Where func(task int) (role, place string)
	// Status, if set, gives a run's status, which is otherwise ok. A skipped run has no module.
	Status func(task, host int) string
}

// What each run of a task costs besides its module, and what starting Ansible and each run cost.
const (
	Overhead = 200
	Worker   = 30
	Startup  = 1000
	Dispatch = 2
)

// These have as many kinds of work as a real run.
const (
	mainParts = `"parts":[{"kind":"variables","name":"group_vars/all.yml","ms":0.3,"count":1}],"work":{"fork":0.4,"variables":0.4,` +
		`"facts":0.2,"plugins":0.1,"keywords":0.1,"scheduling":0.1,"results":0.2,"callback":0.2}`
	workerWork  = `"work":{"fork":6,"template":10,"compile":2,"keywords":4,"plugins":5,"build":1,"action":2}`
	moduleParts = `{"kind":"login","ms":20,"count":0},{"kind":"module","ms":%.1f,"count":1}`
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
		role, place := fmt.Sprint("role", task/20), fmt.Sprint("site.yml:", task+3)
		if r.Where != nil {
			role, place = r.Where(task)
		}
		event(clock, `"step"`)
		event(clock, `"task","task":%d,"about":{"name":%q,"action":"file","role":%q,"where":%q,"tags":["step%d"]}`,
			task, name, role, place, task%3)
		var ends []float64
		for host := range r.Hosts {
			if slices.Sort(ends); len(ends) >= r.Forks {
				clock, ends = max(clock, ends[0]), ends[1:]
			}
			module, status := 20.0, "ok"
			if r.Module != nil {
				module = r.Module(task, host)
			}
			if r.Status != nil {
				status = r.Status(task, host)
			}
			clock, run = clock+Dispatch, run+1
			end, parts := clock+Worker, ""
			if status != "skipped" {
				end, parts = end+Overhead+module, fmt.Sprintf(moduleParts, Overhead-20+module)
			}
			event(clock, `"start","run":%d,"task":%d,"host":"web%d",`+mainParts, run, task, host)
			event(end, `"worked","run":%d,"parts":[%s],`+workerWork+`,"shared":true,"cpu_ms":30`, run, parts)
			event(end, `"result","run":%d,"status":%q`, run, status)
			ends = append(ends, end)
		}
		clock = slices.Max(ends)
	}
	event(clock, `"stats","exit_status":0,"cpu_ms":900`)
	return out.Flush()
}
