package config

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/eetune/eetune/plugins"
)

// Flags returns a flag for every setting, with its default. Each command shows those that concern it.
func Flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	f.String("format", "text", "output `FORMAT`: text or json")
	f.String("log-level", "warn", "`LEVEL` of the log on stderr: error, warn, info or debug")
	f.String("project", ".", "`FOLDER` whose .eetune holds the controller-side settings")

	f.StringArrayP("inventory", "i", nil, "inventory `SOURCE`: a file, folder, script or comma list")
	f.IntP("forks", "f", 0, "work on `N` hosts at once (default: Ansible's setting if you have one, else 25)")
	f.Bool("system-ssh", false, "always connect with the ssh program")
	f.Bool("jails", false, "add the running jails of each FreeBSD host as targets")

	f.StringSlice("backend", nil, "use only the backend `NAME`, which is one kind of cure or fix; repeat it to give an order")
	f.String("min-gain", "10%,100ms", "least `GAIN` beyond the noise for which a change is kept")
	f.Int64("nofile", plugins.DefaultNofile, "cap the soft open-file limit at `N`")
	f.Duration("setup-timeout", time.Minute, "call setup hung when one step takes this `TIME`")

	f.StringSlice("serial", nil, "batch `SIZES`, such as 1,10%,50% (default: a canary, then fourfold)")
	f.String("max-fail", "5", "start nothing more once over `N` hosts, or N%, have failed or been reverted")
	f.Duration("revert-after", 2*time.Minute, "a target reverts an unproven change if eetune has not contacted it for `TIME`")
	f.String("reason", "", "`TEXT` to record with each change")

	f.Duration("max-age", 7*24*time.Hour, "time an unchanged host again after this `TIME`")
	f.Duration("budget", 5*time.Minute, "delay the playbook by at most this `TIME`")

	f.StringArray("plugin-dirs", nil, "also look for plugins in `FOLDER`")
	f.Duration("plugin-timeout", 3*time.Minute, "end a plugin that has not answered after this `TIME`")
	return f
}
