package ssh

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/eetune/eetune/remote/internal/secret"
)

//go:embed askpass.sh
var askpassScript []byte

// An askpass answers the system ssh's questions through named pipes, so that no
// secret is in an argument, a variable or a file.
type askpass struct {
	dialer   *Dialer
	config   *config
	password *secret.Password

	program          string
	questions        chan string
	question, answer *os.File
	report           func(secret.Outcome) // set once the password is sent
}

func newAskpass(d *Dialer, c *config, password *secret.Password, dir string) (*askpass, error) {
	a := &askpass{dialer: d, config: c, password: password, program: filepath.Join(dir, "askpass"), questions: make(chan string)}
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

func (a *askpass) environment() []string {
	env := append(os.Environ(), "SSH_ASKPASS="+a.program, "SSH_ASKPASS_REQUIRE=force")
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
	askingHost         = regexp.MustCompile(`^\S*@(\S+)'s password|^\(\S*@(\S+)\) `)
)

// respond answers a question. After an error ssh must be ended, because it would
// take silence for an empty password and try that.
func (a *askpass) respond(ctx context.Context, question string) error {
	var text string
	key, host := passphraseQuestion.FindStringSubmatch(question), askingHost.FindStringSubmatch(question)
	switch {
	case key != nil:
		passphrase, _ := a.dialer.passphrase(key[1]) // without one, ssh goes on to its next key
		text = string(passphrase)
	case strings.Contains(question, "(yes/no"):
		text = "no"
	case a.password == nil, !secret.IsPrompt(question), host != nil && a.isBastion(host[1]+host[2]):
		return unanswerable(question)
	case a.report != nil:
		return passwordError(secret.ErrRejected)
	default:
		var err error
		if text, a.report, err = a.password.Borrow(ctx, a.config.account()); err != nil {
			return passwordError(err)
		}
	}
	_, err := io.WriteString(a.answer, text+"\n")
	return err
}

func (a *askpass) isBastion(host string) bool {
	return a.config.via() != "" && host != a.config.get("hostname") && host != a.config.get("hostkeyalias")
}

// serveKey offers a key that exists only as text to ssh, as an agent on socket.
func serveKey(text []byte, socket string) (io.Closer, error) {
	keyring := agent.NewKeyring()
	key, err := gossh.ParseRawPrivateKey(tidyKey(text))
	if err == nil {
		err = keyring.Add(agent.AddedKey{PrivateKey: key})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use ansible_private_key: %w; load the key with ssh-add instead", err)
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_ = agent.ServeAgent(keyring, conn) // it ends with EOF
			}()
		}
	}()
	return listener, nil
}
