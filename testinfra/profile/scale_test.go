package profile

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/eetune/eetune/testinfra/madeup"
)

// BenchmarkExplaining times `eetune report` on made-up events.
func BenchmarkExplaining(b *testing.B) {
	for _, size := range [][2]int{{500, 500}, {2000, 500}} {
		p := newProject(b)
		file, err := os.Create(p.Dir + "/events")
		p.Must(err)
		p.Must(madeup.Run{Hosts: size[0], Tasks: size[1], Forks: 50,
			Module: func(task, host int) float64 { return float64(20 + task%7*400 + host%5*30) }}.Write(file))
		p.Must(file.Close())
		b.Run(fmt.Sprintf("%d hosts by %d tasks", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				cmd := p.Script("exec eetune report events")
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, out)
				}
				b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "MiB")
			}
		})
	}
}
