package facts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Table returns the facts as people read them: rows of a name and a value.
func (f Facts) Table() [][]string {
	rows := [][]string{
		{"system", strings.Join(strings.Fields(fmt.Sprintln(f.OS, f.Kernel, f.Arch, f.Distribution, f.Version)), " ")},
		{"memory", fmt.Sprintf("%s, %d CPUs", humanize.IBytes(uint64(f.MemoryBytes)), f.CPUs)},
		{"container", cmp.Or(f.Container, "none")},
		{"user", f.User},
		{"interpreter", cmp.Or(f.Interpreter, "none found")},
		{"nofile from", f.NofileSource},
	}
	kernel := map[string]int64{
		"fs.nr_open": f.NrOpen, "fs.file-max": f.FileMax, "kern.maxfiles": f.MaxFiles, "kern.maxfilesperproc": f.MaxFilesPerProc,
	}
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
