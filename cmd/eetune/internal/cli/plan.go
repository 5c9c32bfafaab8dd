package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// savedFlags decide the route and the verdict, and cannot hold a secret.
var savedFlags = []string{"inventory", "user", "connection", "become", "become-method", "become-user",
	"playbook", "jails", "min-gain"}

// planningFlags have done their work once a plan is saved.
var planningFlags = []string{"backend", "nofile", "force", "limit"}

// patternKey holds the host pattern among a plan's flags.
const patternKey = "pattern"

// flagsToSave returns what a saved plan needs in order to select the same hosts.
func flagsToSave(cmd *cobra.Command, args []string) map[string][]string {
	flags := map[string][]string{patternKey: args}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(savedFlags, f.Name) {
			flags[f.Name] = values(f)
		}
	})
	return flags
}

// restoreFlags sets those of a plan's flags that were not typed again, and returns the pattern.
func (a *app) restoreFlags(cmd *cobra.Command, args []string, saved map[string][]string) ([]string, error) {
	if len(args) == 0 {
		args = saved[patternKey]
	}
	for _, name := range savedFlags {
		if cmd.Flags().Changed(name) {
			continue
		}
		for _, value := range saved[name] {
			if err := cmd.Flags().Set(name, value); err != nil {
				return nil, err
			}
		}
	}
	return args, a.load()
}
