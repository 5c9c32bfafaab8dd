package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eetune/eetune/cmd/eetune/internal/cli"
	"github.com/eetune/eetune/cmd/eetune/internal/config"
)

//go:embed reference.md
var preface string

// reference renders docs/commands.md. Flags that all host commands share stand once.
func reference() string {
	root := cli.Commands()
	facts, _, _ := root.Find([]string{"facts"})
	common := facts.LocalFlags()

	var b strings.Builder
	b.WriteString(preface)
	b.WriteString("\n## Settings\n\n| Key | Default | Meaning |\n|---|---|---|\n")
	config.Flags().VisitAll(func(f *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(f)
		fmt.Fprintf(&b, "| `%s` | %s | %s |\n", config.Key(f.Name), defaultOf(f), usage)
	})
	b.WriteString("| `plugins` | | a list of `name`, `path`, `sha256` and `options`; see [plugins](plugins.md) |\n")
	b.WriteString("\n## Flags of every command\n")
	writeFlags(&b, root.PersistentFlags(), nil)
	b.WriteString("\n## Flags that select and reach hosts\n\n`check`, `apply`, `undo`, `status` and `facts` take all of these.\n")
	writeFlags(&b, common, nil)

	for _, cmd := range visible(root) {
		fmt.Fprintf(&b, "\n## %s\n\n```text\n%s\n```\n\n%s\n", cmd.CommandPath(), cmd.UseLine(), cmd.Long)
		if cmd.Example != "" {
			fmt.Fprintf(&b, "\n```text\n%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:])
		}
		if cmd.Flags().Lookup("targets") != nil {
			writeFlags(&b, cmd.LocalFlags(), common)
		} else {
			writeFlags(&b, cmd.LocalFlags(), nil)
		}
	}
	return b.String()
}

func visible(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() && cmd.Runnable() {
			commands = append(commands, cmd)
		}
		commands = append(commands, visible(cmd)...)
	}
	return commands
}

func writeFlags(b *strings.Builder, flags, except *pflag.FlagSet) {
	header := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	flags.VisitAll(func(f *pflag.Flag) {
		if except != nil && except.Lookup(f.Name) != nil {
			return
		}
		argument, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.TrimSuffix(argument, "count"))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if cli.IsForPlaybook(f) {
			usage = "for a playbook: " + usage
		}
		fmt.Fprintf(b, "%s| `%s` | %s | %s |\n", header, name, defaultOf(f), usage)
		header = ""
	})
}

func defaultOf(f *pflag.Flag) string {
	if slices.Contains([]string{"", "[]", "0", "false"}, f.DefValue) {
		return ""
	}
	return "`" + f.DefValue + "`"
}
