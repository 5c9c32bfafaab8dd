// Package loginconfcmd is the command "eetune login-conf", which reads and edits a login.conf offline.
package loginconfcmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/base/rewrite"
	"github.com/eetune/eetune/plugins/capfile"
)

const long = `Show the open-files limits that a FreeBSD login.conf gives a user, read as
FreeBSD reads it. Lines that do not do what they seem to are named on stderr.

With --nofile and --output, write a copy in which that user, and nobody else,
has that soft limit. Root is capped in its own record. Any other class may be
shared, so the user gets a new one and must be moved to it with pw usermod -L.

The exit status is 2 if the user could not log in, or cannot be capped.`

const examples = `  eetune login-conf roles/base/files/login.conf --uid 0
  eetune login-conf login.conf --uid 1001 --class staff --nofile 65536 --output login.conf.new`

type options struct {
	user   capfile.User
	nofile int64
	output string
	json   bool
}

// New returns the command. It takes --format from its parent.
func New() *cobra.Command {
	var opts options
	cmd := &cobra.Command{
		Use:     "login-conf FILE",
		Short:   "Show or cap what a FreeBSD login.conf gives a user, offline",
		Long:    long,
		Example: examples,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if format := cmd.Flags().Lookup("format"); format != nil {
				opts.json = format.Value.String() == "json"
			}
			return opts.run(args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&opts.user.UID, "uid", 0, "the user's numeric `ID`")
	flags.StringVar(&opts.user.Class, "class", "", "the user's login class `NAME` in master.passwd, if there is one")
	flags.Int64Var(&opts.nofile, "nofile", 0, "cap the user's soft limit at `N` open files")
	flags.StringVar(&opts.output, "output", "", "write the capped file to `NEW`")
	cmd.MarkFlagsRequiredTogether("nofile", "output")
	return cmd
}

// An answer is the command's result, as JSON has it.
type answer struct {
	Class    string           `json:"class"`
	Record   string           `json:"record"`
	Soft     capfile.Limit    `json:"soft"`
	Hard     capfile.Limit    `json:"hard"`
	Assign   bool             `json:"assign,omitempty"`
	Warnings []capfile.Oddity `json:"warnings,omitempty"`
}

func (o options) run(path string, stdout, stderr io.Writer) error {
	if o.user.UID < 0 {
		return fmt.Errorf("--uid %d is no user ID: give 0 for root, or the number that id -u prints", o.user.UID)
	}
	if o.output == "" && o.nofile != 0 {
		return errors.New("--output is empty: name the file to write")
	}
	file, err := read(path)
	if err != nil {
		return err
	}
	result := answer{Warnings: file.Oddities()}
	warn(stderr, path, result.Warnings)

	class, err := file.Class(o.user)
	if err == nil && o.output != "" {
		class, result.Assign, err = o.writeCapped(file)
	}
	if err != nil {
		return o.fail(stdout, path, err)
	}
	result.Class, result.Record, result.Soft, result.Hard = class.Name, class.Record, class.Soft, class.Hard
	if o.json {
		return json.NewEncoder(stdout).Encode(result)
	}
	return o.print(stdout, result)
}

// read stops at the size limit, so that a device or a huge file is refused at once.
func read(path string) (*capfile.File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, capfile.MaxSize+1))
	if err != nil {
		return nil, err
	}
	if _, err := capfile.ReadDB(data); !errors.Is(err, capfile.ErrNotDB) {
		return nil, fmt.Errorf("%s is a compiled database: name the text file beside it", path)
	}
	file, err := capfile.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// maxWarnings keeps a file that is no login.conf at all from filling the terminal.
const maxWarnings = 20

func warn(w io.Writer, path string, oddities []capfile.Oddity) {
	for _, oddity := range oddities[:min(len(oddities), maxWarnings)] {
		fmt.Fprintf(w, "warning: %s: %s\n", path, oddity)
	}
	if more := len(oddities) - maxWarnings; more > 0 {
		fmt.Fprintf(w, "warning: %s: and %d more\n", path, more)
	}
}

// writeCapped writes the edited file, and returns what it gives the user.
func (o options) writeCapped(file *capfile.File) (class capfile.Class, assign bool, err error) {
	edit, err := file.Cap(o.user, o.nofile, nil)
	if err != nil {
		return class, false, unusable{err}
	}
	edited, err := capfile.Parse(edit.Data)
	if err != nil {
		return class, false, err
	}
	if class, err = edited.Class(capfile.User{UID: o.user.UID, Class: edit.Class}); err != nil {
		return class, false, err
	}
	return class, edit.Assign, write(o.output, edit.Data)
}

func write(path string, data []byte) error {
	if err := rewrite.File(path, data, 0o644); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	return nil
}

// unusable is an error in the file's content, as opposed to one in the command line.
type unusable struct{ error }

func (unusable) ExitCode() int   { return 2 }
func (u unusable) Unwrap() error { return u.error }

func (o options) fail(stdout io.Writer, path string, err error) error {
	_, refused := errors.AsType[unusable](err)
	lookup, lockedOut := errors.AsType[*capfile.LookupError](err)
	code := "cannot_cap"
	switch {
	case refused:
	case lockedOut:
		code = string(lookup.Fault)
	default:
		return err
	}
	if o.json {
		if err := json.NewEncoder(stdout).Encode(map[string]string{"error": code}); err != nil {
			return err
		}
	}
	return unusable{fmt.Errorf("%s: %w", path, err)}
}

func (o options) print(w io.Writer, a answer) error {
	text := fmt.Sprintf("class   %q\nrecord  %q\nsoft    %s\nhard    %s\n", a.Class, a.Record, a.Soft, a.Hard)
	if o.output != "" {
		text += fmt.Sprintf("\nWrote %s. Install it as /etc/login.conf and run: cap_mkdb /etc/login.conf\n", o.output)
	}
	if a.Assign {
		text += fmt.Sprintf("Then move the user to its class: pw usermod -u %d -L %q\n", o.user.UID, a.Class)
	}
	_, err := io.WriteString(w, text)
	return err
}
