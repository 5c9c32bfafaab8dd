package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/eetune/eetune/facts"
)

// Facts writes each host's facts.
func (t *Terminal) Facts(run Run) {
	for _, host := range run.Hosts {
		fmt.Fprintf(t.w, "%s  %s\n", t.paint(bold, Safe(host.Name)), t.paint(statusStyles[host.Status], string(host.Status)))
		switch known := host.Facts.(type) {
		case facts.Facts:
			t.Table(2, factRows(known))
		case map[string]string:
			var rows [][]string
			for _, name := range slices.Sorted(maps.Keys(known)) {
				rows = append(rows, []string{name, known[name]})
			}
			t.Table(2, rows)
		default:
			t.say(2, statusStyles[host.Status], "%s", host.Error)
		}
		t.blank()
	}
	t.summary(run)
}

func factRows(f facts.Facts) [][]string {
	rows := [][]string{
		{"system", strings.Join(strings.Fields(fmt.Sprintln(f.OS, f.Kernel, f.Arch, f.Distribution, f.Version)), " ")},
		{"memory", fmt.Sprintf("%s, %d CPUs", humanize.IBytes(uint64(f.MemoryBytes)), f.CPUs)},
		{"container", cmp.Or(f.Container, "none")},
		{"user", f.User},
		{"interpreter", cmp.Or(f.Interpreter, "none found")},
		{"nofile from", f.NofileSource},
	}
	kernel := map[string]int64{"fs.nr_open": f.NrOpen, "fs.file-max": f.FileMax, "kern.maxfiles": f.MaxFiles, "kern.maxfilesperproc": f.MaxFilesPerProc}
	for _, name := range slices.Sorted(maps.Keys(kernel)) {
		if kernel[name] > 0 {
			rows = append(rows, []string{name, humanize.Comma(kernel[name])})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Limits)) {
		rows = append(rows, []string{name, fmt.Sprintf("soft %s, hard %s", f.Limits[name].Soft, f.Limits[name].Hard)})
	}
	return rows
}
