package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/cli"
)

func writeShare(dir string) error {
	root := cli.Commands()
	root.DisableAutoGenTag = true
	in := func(folder, name string) string {
		_ = os.MkdirAll(filepath.Join(dir, folder), 0o755) // writing the file reports it
		return filepath.Join(dir, folder, name)
	}
	_, err := bundle.Install(in("ansible/collections", ""))
	return errors.Join(err,
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "eetune " + bundle.Version()}, in("man/man1", "")),
		root.GenBashCompletionFileV2(in("bash-completion/completions", "eetune"), true),
		root.GenZshCompletionFile(in("zsh/site-functions", "_eetune")),
		root.GenFishCompletionFile(in("fish/vendor_completions.d", "eetune.fish"), true),
	)
}
