package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// A keyFile is what an IdentityFile, and the .pub and -cert.pub beside it, hold.
type keyFile struct {
	path   string
	public gossh.PublicKey
	cert   *gossh.Certificate
	signer gossh.Signer
	unlock func() (gossh.Signer, error) // if encrypted

	err                error // why there is no signer
	missing, encrypted bool
	foreign            bool // the file exists, and only OpenSSH can say whether it is usable
}

// keyFile reads a key once for the whole run.
func (d *Dialer) keyFile(ctx context.Context, path string) *keyFile {
	key, err := d.keyFiles.get(ctx, path, func() (*keyFile, error) { return d.readKey(path), nil })
	if err != nil {
		return &keyFile{path: path, err: err}
	}
	return key
}

func (d *Dialer) readKey(path string) *keyFile {
	key := &keyFile{path: path, public: readPublicKey(path + ".pub")}
	key.cert, _ = readPublicKey(strings.TrimSuffix(path, ".pub") + "-cert.pub").(*gossh.Certificate)
	text, err := os.ReadFile(path)
	if err != nil {
		key.err, key.missing = errors.Unwrap(err), errors.Is(err, fs.ErrNotExist)
		return key
	}
	if public, _, _, _, err := gossh.ParseAuthorizedKey(text); err == nil {
		key.public, key.err = public, errors.New("it is a public key, and the agent lacks its private half")
		return key
	}
	// ssh ignores a key that others can read, and explains that well.
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
		key.err, key.foreign = errors.New("others can read it"), true
		return key
	}
	if bytes.Contains(text, []byte("\r")) || !bytes.HasPrefix(text, []byte("-----BEGIN ")) ||
		!bytes.HasSuffix(text, []byte("\n")) {
		key.err, key.foreign = errors.New("it is not as ssh-keygen writes it"), true
		return key
	}
	key.signer, key.err = gossh.ParsePrivateKey(text)
	locked, encrypted := errors.AsType[*gossh.PassphraseMissingError](key.err)
	switch {
	case key.err == nil:
		key.public = key.signer.PublicKey()
	case !encrypted:
		key.foreign = true
	case locked.PublicKey != nil && strings.HasPrefix(locked.PublicKey.Type(), "sk-"):
		key.public, key.foreign = locked.PublicKey, true
	default:
		if locked.PublicKey != nil {
			key.public = locked.PublicKey
		}
		key.encrypted, key.err = true, errors.New("it needs a passphrase")
		key.unlock = sync.OnceValues(func() (gossh.Signer, error) {
			passphrase, err := d.passphrase(path)
			if err != nil {
				return nil, err
			}
			return gossh.ParsePrivateKeyWithPassphrase(text, passphrase)
		})
	}
	return key
}

// parseKeyText first undoes what editors and YAML do to the text.
func (o Options) parseKeyText() (any, error) {
	text := bytes.TrimSpace(bytes.TrimPrefix(o.KeyText, []byte("\ufeff")))
	key, err := gossh.ParseRawPrivateKey(text)
	if _, encrypted := errors.AsType[*gossh.PassphraseMissingError](err); encrypted && len(o.KeyPassphrase) > 0 {
		key, err = gossh.ParseRawPrivateKeyWithPassphrase(text, o.KeyPassphrase)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use ansible_private_key: %w; check it and ansible_private_key_passphrase", err)
	}
	return key, nil
}

func readPublicKey(path string) gossh.PublicKey {
	text, _ := os.ReadFile(path) // these files are optional
	key, _, _, _, _ := gossh.ParseAuthorizedKey(text)
	return key
}

func (k *keyFile) certificate() *gossh.Certificate {
	cert, _ := k.public.(*gossh.Certificate)
	return cmp.Or(cert, k.cert)
}

func sameKey(a, b gossh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}

// A lockedSigner decrypts its key when it first has to sign.
type lockedSigner struct {
	public gossh.PublicKey
	unlock func() (gossh.Signer, error)
}

func (s lockedSigner) PublicKey() gossh.PublicKey { return s.public }

func (s lockedSigner) Sign(rand io.Reader, data []byte) (*gossh.Signature, error) {
	return s.SignWithAlgorithm(rand, data, "")
}

func (s lockedSigner) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*gossh.Signature, error) {
	signer, err := s.unlock()
	if err != nil {
		return nil, err
	}
	if chooser, ok := signer.(gossh.AlgorithmSigner); ok {
		return chooser.SignWithAlgorithm(rand, data, algorithm)
	}
	return signer.Sign(rand, data)
}

// A keyAgent is the run's one connection to an agent. Over it the agent signs
// one request at a time, as a hardware key must.
type keyAgent struct{ signers []gossh.Signer }

func (d *Dialer) agent(ctx context.Context, socket string) (*keyAgent, error) {
	return d.agents.get(ctx, socket, func() (*keyAgent, error) {
		conn, err := net.DialTimeout("unix", socket, defaultTimeout)
		if err != nil {
			return nil, err
		}
		hangUp := d.closeWith(func() { conn.Close() })
		timer := time.AfterFunc(defaultTimeout, hangUp)
		defer timer.Stop()
		// Hiding Close keeps the client from sending requests ahead of replies.
		signers, err := agent.NewClient(struct{ io.ReadWriter }{conn}).Signers()
		if err != nil {
			hangUp()
			return nil, err
		}
		return &keyAgent{signers}, nil
	})
}
