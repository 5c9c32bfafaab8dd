package report

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/eetune/eetune/facts/play"
)

// A traceEvent is one entry of Chrome's trace format, whose times are in microseconds.
type traceEvent struct {
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Phase    string         `json:"ph"`
	Start    int64          `json:"ts"`
	Duration int64          `json:"dur"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Args     map[string]any `json:"args,omitempty"`
}

// WriteTrace writes a recording for Perfetto, with one track for each host.
func WriteTrace(w io.Writer, r *play.Recording) error {
	out := bufio.NewWriter(w)
	encoder, separator := json.NewEncoder(out), `{"displayTimeUnit":"ms","traceEvents":[`
	write := func(e traceEvent) {
		e.Process = 1
		_, _ = out.WriteString(separator) // Flush reports the first failure
		separator, _ = ",", encoder.Encode(e)
	}
	micro := func(m play.Millis) int64 { return int64(m * 1000) }
	track := func(thread int, name string) {
		write(traceEvent{Name: "thread_name", Phase: "M", Thread: thread, Args: map[string]any{"name": name}})
	}
	write(traceEvent{Name: "process_name", Phase: "M", Args: map[string]any{"name": "ansible-playbook"}})
	track(1, "controller")
	write(traceEvent{Name: "start-up", Phase: "X", Thread: 1, Duration: micro(r.Time.Startup)})

	threads := map[string]int{}
	for _, task := range r.Tasks {
		for _, run := range task.Hosts {
			if threads[run.Name] == 0 {
				threads[run.Name] = len(threads) + 2
				track(threads[run.Name], run.Name)
			}
			args := map[string]any{"play": task.Play, "where": r.Place(task.TaskInfo), "status": run.Status,
				"critical": run.Critical}
			for _, part := range run.Parts {
				args[string(part.Kind)+"_ms"] = play.Parts(run.Parts).Time(part.Kind).Round()
			}
			write(traceEvent{
				Name: taskName(task.TaskInfo), Category: task.Action, Phase: "X", Thread: threads[run.Name],
				Start: micro(run.Start), Duration: micro(run.End) - micro(run.Start), Args: args,
			})
		}
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}
