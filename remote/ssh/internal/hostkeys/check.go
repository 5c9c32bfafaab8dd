package hostkeys

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Reasons for which Check fails.
var (
	ErrUnknown = errors.New("the host key is not known")
	ErrChanged = errors.New("the host key has changed")
	ErrRevoked = errors.New("the host key is revoked")
)

// Known is what the files say of one host.
type Known struct {
	name      string
	principal string
	entries   []*entry
	portless  []*entry // for the same name on port 22; these can vouch, but not object
}

// Check returns nil if key, which may be a certificate, is the host's.
func (k Known) Check(key ssh.PublicKey) error {
	cert, _ := key.(*ssh.Certificate)
	key = plain(key)
	all := slices.Concat(k.entries, k.portless)
	if e := find(all, "@revoked", key); e != nil {
		return e.revoked()
	}
	var certProblem string
	if cert != nil {
		if e := find(all, "@revoked", cert.SignatureKey); e != nil {
			return e.revoked()
		}
		if cert.CertType == ssh.HostCert && find(all, "@cert-authority", cert.SignatureKey) != nil {
			err := new(ssh.CertChecker).CheckCert(k.principal, cert)
			if err == nil {
				return nil
			}
			certProblem = fmt.Sprintf(", and its certificate is invalid: %q", err)
		}
	}
	if find(k.entries, "", key) != nil {
		return nil
	}
	if i := slices.IndexFunc(k.entries, func(e *entry) bool { return e.marker == "" }); i >= 0 {
		return fmt.Errorf("%w: %s differs from %s:%d%s; if that is expected, remove the old one with ssh-keygen -R %q",
			ErrChanged, ssh.FingerprintSHA256(key), k.entries[i].path, k.entries[i].line, certProblem, k.name)
	}
	if find(k.portless, "", key) != nil {
		return nil
	}
	return fmt.Errorf("%w (%s%s); log in once with ssh to check and accept it", ErrUnknown, ssh.FingerprintSHA256(key), certProblem)
}

func (e *entry) revoked() error {
	return fmt.Errorf("%w by %s:%d; give the host a new key", ErrRevoked, e.path, e.line)
}

func find(entries []*entry, marker string, key ssh.PublicKey) *entry {
	for _, e := range entries {
		if e.marker == marker && bytes.Equal(e.key.Marshal(), key.Marshal()) {
			return e
		}
	}
	return nil
}

func plain(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

// Prefer moves to the front those algorithms for which a key or an authority is
// known. Otherwise a server with several keys might show one that is not on file.
func (k Known) Prefer(algorithms []string) []string {
	rank := func(algorithm string) int {
		isCert := strings.Contains(algorithm, "-cert-")
		if strings.HasPrefix(algorithm, "rsa-sha2-") {
			algorithm = ssh.KeyAlgoRSA
		}
		vouches := func(e *entry) bool {
			return isCert && e.marker == "@cert-authority" || !isCert && e.marker == "" && e.key.Type() == algorithm
		}
		switch {
		case slices.ContainsFunc(k.entries, vouches):
			return 0
		case slices.ContainsFunc(k.portless, vouches):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(algorithms, func(a, b string) int { return rank(a) - rank(b) })
	return algorithms
}
