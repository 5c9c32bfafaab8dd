package ssh

import (
	"bufio"
	"context"
	_ "embed"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/eetune/eetune/remote/internal/secret"
)

//go:embed askpass.sh
var askpassScript []byte

// An askpass answers the system ssh's questions through named pipes, so that no
// secret is in an argument, a variable or a file.
type askpass struct {
	dialer  *Dialer
	config  *config
	options Options

	program          string
	questions        chan string
	question, answer *os.File
	report           func(secret.Outcome) // set once the password is sent
	password         string
	answered         []string // the hosts that have been given it
}

func newAskpass(d *Dialer, c *config, o Options, dir string) (*askpass, error) {
	a := &askpass{dialer: d, config: c, options: o, program: filepath.Join(dir, "askpass"), questions: make(chan string)}
	syscall.ForkLock.RLock() // a child that inherited the open file would make it "busy"
	err := os.WriteFile(a.program, askpassScript, 0o700)
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	if a.question, err = namedPipe(filepath.Join(dir, "question")); err != nil {
		return nil, err
	}
	if a.answer, err = namedPipe(filepath.Join(dir, "answer")); err != nil {
		a.question.Close()
		return nil, err
	}
	go func() {
		defer close(a.questions)
		for r := bufio.NewReader(a.question); ; {
			question, err := r.ReadString(0)
			if err != nil || question == "\x00" {
				return
			}
			a.questions <- strings.TrimSuffix(question, "\x00")
		}
	}()
	return a, nil
}

func namedPipe(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// leavesAskpass reports whether the user's own SSH_ASKPASS answers, as it would under Ansible.
func (d *Dialer) leavesAskpass(o Options) bool {
	if o.givesPassword() || os.Getenv("SSH_ASKPASS") == "" {
		return false
	}
	require := os.Getenv("SSH_ASKPASS_REQUIRE")
	hasDisplay := os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
	return require == "force" || hasDisplay && (require == "prefer" || require != "never" && d.Passphrase == nil)
}

// variables returns what makes ssh ask its questions here.
func (a *askpass) variables() []string {
	if a.dialer.leavesAskpass(a.options) {
		return nil
	}
	env := []string{"SSH_ASKPASS=" + a.program, "SSH_ASKPASS_REQUIRE=force"}
	if os.Getenv("DISPLAY") == "" {
		env = append(env, "DISPLAY=none") // before 8.4, ssh asks only where there is one
	}
	return env
}

// close reports what became of the password, given the login's error.
func (a *askpass) close(err error) {
	if a.report != nil {
		a.report(outcome(err))
	}
	_, _ = a.question.Write([]byte{0}) // on macOS, Close does not interrupt a read of a named pipe
	for range a.questions {
	}
	a.question.Close()
	a.answer.Close()
}

var (
	passphraseQuestion = regexp.MustCompile(`^Enter passphrase for key '(.*)': *$`)
	askingHost         = regexp.MustCompile(`^(\S*@\S+)'s password|^\((\S*@\S+)\) `)
)

// respond answers a question. After an error ssh must be ended, because it would
// take silence for an empty password and try that.
func (a *askpass) respond(ctx context.Context, question string) error {
	var text string
	switch key := passphraseQuestion.FindStringSubmatch(question); {
	case strings.Contains(question, "(yes/no"):
		text = "no"
	case a.options.answers(question):
		if err := a.borrowPassword(ctx, question); err != nil {
			return passwordError(err)
		}
		text = a.password
	case key != nil:
		passphrase, _ := a.dialer.passphrase(key[1]) // without one, ssh goes on to its next key
		text = string(passphrase)
	default:
		return unanswerable(question)
	}
	_, err := io.WriteString(a.answer, text+"\n")
	return err
}

// borrowPassword takes a second prompt as a rejection, unless it comes from
// another host and Ansible would answer it too.
func (a *askpass) borrowPassword(ctx context.Context, question string) (err error) {
	asker := ""
	if a.options.PasswordMechanism == mechanismAskpass {
		asker = question
		if host := askingHost.FindStringSubmatch(question); host != nil {
			asker = host[1] + host[2]
		}
	}
	if slices.Contains(a.answered, asker) {
		return secret.ErrRejected
	}
	if a.answered = append(a.answered, asker); a.report == nil {
		a.password, a.report, err = a.options.Password.Borrow(ctx, a.config.account())
	}
	return err
}
