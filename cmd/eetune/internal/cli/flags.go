package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// ansibleFlags are spelt as Ansible spells them. All but the prompts are passed on to it.
func ansibleFlags() *pflag.FlagSet {
	f := pflag.NewFlagSet("ansible", pflag.ContinueOnError)
	f.SetNormalizeFunc(ansibleAliases)
	f.StringP("limit", "l", "", "only the hosts that also match `PATTERN`")
	f.StringP("user", "u", "", "log in as `USER`")
	f.StringP("connection", "c", "", "connection `PLUGIN` for hosts that name none")
	f.IntP("timeout", "T", 0, "give up connecting after `SECONDS`")
	f.String("private-key", "", "log in with the key in `FILE`")
	f.String("ssh-common-args", "", "further `ARGS` for ssh, such as a ProxyJump")
	f.String("ssh-extra-args", "", "further `ARGS` for ssh alone")
	f.BoolP("become", "b", false, "run setup through become, as your plays do")
	f.String("become-method", "", "become by `METHOD`: sudo, doas or su")
	f.String("become-user", "", "become `USER` rather than root")
	f.StringArrayP("extra-vars", "e", nil, "set `VARS`, as key=value, YAML or @file")
	f.StringArray("vault-id", nil, "vault `ID` to use")
	f.StringArray("vault-password-file", nil, "read a vault password from `FILE`")
	f.String("connection-password-file", "", "read the login password from `FILE`")
	f.String("become-password-file", "", "read the become password from `FILE`")
	f.String("playbook-dir", "", "also read group_vars and host_vars from `FOLDER`")
	f.BoolP("ask-pass", "k", false, "ask for the login password")
	f.BoolP("ask-become-pass", "K", false, "ask for the become password")
	f.BoolP("ask-vault-pass", "J", false, "ask for the vault password")
	return f
}

func ansibleAliases(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if usual, ok := map[string]string{
		"inventory-file": "inventory", "key-file": "private-key", "ask-vault-password": "ask-vault-pass",
		"vault-pass-file": "vault-password-file", "conn-pass-file": "connection-password-file",
		"become-pass-file": "become-password-file",
	}[name]; ok {
		name = usual
	}
	return pflag.NormalizedName(name)
}

func isPrompt(flag string) bool { return strings.HasPrefix(flag, "ask-") }

// values returns what a flag was given, once for each time that it must be repeated.
func values(f *pflag.Flag) []string {
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{f.Value.String()}
}

// flagsToArgs writes the given flags out again, but for those that keep refuses.
func flagsToArgs(flags *pflag.FlagSet, keep func(name string) bool) (words []string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Changed || !keep(f.Name) {
			return
		}
		for _, value := range values(f) {
			switch {
			case f.Value.Type() == "count":
				count, _ := flags.GetCount(f.Name)
				words = append(words, "-"+strings.Repeat(f.Shorthand, count))
			case f.Value.Type() != "bool":
				words = append(words, "--"+f.Name+"="+value)
			case value == "true":
				words = append(words, "--"+f.Name)
			}
		}
	})
	return words
}

// selects gives a command the flags that choose hosts and routes.
func (a *app) selects(cmd *cobra.Command) {
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("one host pattern is taken, not %d; join them with commas, and name an inventory with -i",
				len(args))
		}
		return nil
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().SetNormalizeFunc(ansibleAliases)
	a.show(cmd.Flags(), "inventory", "project")
	a.ansibleFlags.SortFlags = false
	cmd.Flags().AddFlagSet(a.ansibleFlags)
}

// connects adds the flags of a command that reaches its subjects.
func (a *app) connects(cmd *cobra.Command) {
	a.selects(cmd)
	a.show(cmd.Flags(), "forks", "jails", "system-ssh", "plugin-dirs", "plugin-timeout")
	cmd.Flags().StringVar(&a.targets, "targets", "",
		"work on the objects of plugin `NAME` instead of hosts; its options become flags")
	cmd.Flags().StringArrayVarP(&a.backendOptions, "option", "o", nil, "set a backend's option, as `BACKEND.NAME=VALUE`")
	cmd.Flags().CountVarP(&a.verbose, "verbose", "v", "list every host, with where its time goes; repeat it for a debug log")
}

// plans adds the flags of a command that times and plans.
func (a *app) plans(cmd *cobra.Command) {
	a.connects(cmd)
	a.show(cmd.Flags(), "backend", "nofile", "min-gain", "setup-timeout")
	cmd.Flags().StringArrayVar(&a.playbooks, "playbook", nil,
		"take hosts, user, become and subset from the playbook `FILE`, and see which facts it uses")
	cmd.Flags().BoolVar(&a.force, "force", false,
		"also edit files that another tool manages, and drop facts that the playbook uses")
}

func (a *app) changes(cmd *cobra.Command) {
	a.show(cmd.Flags(), "reason", "revert-after")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
}

// again spells another command with this one's selection, for the user to run next.
func again(cmd *cobra.Command, name string, args []string, without ...string) string {
	other, _, _ := cmd.Root().Find([]string{name})
	words := append([]string{"eetune", name}, args...)
	for _, word := range flagsToArgs(cmd.Flags(), func(flag string) bool {
		known := other.Flags().Lookup(flag) != nil || flag == "config" ||
			cmd.Flags().Lookup(flag).Annotations[providerFlag] != nil
		return known && !slices.Contains(append(without, "yes", "verbose", "exit-code", "reason", "out"), flag)
	}) {
		flag, value, hasValue := strings.Cut(word, "=")
		if short := cmd.Flags().Lookup(flag[2:]).Shorthand; short != "" {
			flag = "-" + short
		}
		if flag == "-e" && !strings.HasPrefix(value, "@") {
			value = "..." // it may hold a password
		}
		if words = append(words, flag); hasValue {
			words = append(words, value)
		}
	}
	return shellquote.Join(words...)
}
