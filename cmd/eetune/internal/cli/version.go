package cli

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
)

// commit is set by the linker; without it, the Go tool's record is used.
var commit string

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print eetune's version", Args: cobra.NoArgs,
		PersistentPreRun: func(*cobra.Command, []string) {}, // it must work beside a broken eetune.yaml
		Run:              func(*cobra.Command, []string) { a.out.Say("eetune version %s", version()) },
	}
}

func version() string {
	revision := commit
	if info, ok := debug.ReadBuildInfo(); ok && revision == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			}
		}
	}
	return fmt.Sprintf("%s (commit %.12s)", bundle.Version(), cmp.Or(revision, "unknown"))
}
