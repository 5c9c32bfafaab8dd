package ssh

import (
	"cmp"
	"crypto/rsa"
	"fmt"
	"io"
	"slices"
	"strings"

	gossh "golang.org/x/crypto/ssh"
)

// An identity is a key or a certificate that ssh_config names.
type identity struct {
	public gossh.PublicKey // nil for an encrypted PEM file that has no .pub beside it
	file   *keyFile        // nil for a certificate
}

// loadKeys reads the keys before the login, so that one that only OpenSSH can use costs no refused attempt.
func (l *login) loadKeys() error {
	c := l.config
	if !c.on("pubkeyauthentication") || !slices.Contains(c.methods(), "publickey") {
		return nil
	}
	if len(l.options.KeyText) > 0 {
		key, err := l.options.parseKeyText()
		if err != nil {
			return err
		}
		signer, err := gossh.NewSignerFromKey(key)
		if err != nil {
			return err
		}
		l.textKey = []gossh.Signer{signer}
	}
	l.agentKeys = l.agentSigners()
	for _, name := range c.all("certificatefile") {
		if cert := l.dialer.keyFile(l.ctx, c.path(name)).certificate(); cert != nil {
			l.certificates = append(l.certificates, identity{public: cert})
		}
	}
	for _, name := range c.all("identityfile") {
		if name == "none" {
			continue
		}
		key := l.dialer.keyFile(l.ctx, c.path(name))
		switch stock := strings.HasPrefix(name, "~/.ssh/id_") && name != l.options.KeyFile; {
		case key.signer != nil, findKey(l.agentKeys, key.public) != nil:
		case key.foreign:
			return needsSystemf("only ssh can judge the key %s: %v", key.path, key.err)
		case key.encrypted && l.dialer.leavesAskpass(l.options):
			return needsSystemf("SSH_ASKPASS may know the passphrase of %s", key.path)
		case key.encrypted && l.dialer.Passphrase != nil, key.missing && stock:
		default:
			l.passOver(key.path, key.err)
		}
		l.identities = append(l.identities, identity{key.public, key})
		if key.cert != nil && len(c.all("certificatefile")) == 0 {
			l.identities = append(l.identities, identity{public: key.cert})
		}
	}
	return nil
}

// signers returns the keys in the order in which ssh offers them, which matters
// because a server counts each wrong one: named certificates, the agent's keys
// that ssh_config names, the agent's other keys, and then files.
func (l *login) signers() []gossh.Signer {
	var named, unnamed []gossh.Signer
	files := slices.Clone(l.identities)
	for _, signer := range l.agentKeys {
		if i := slices.IndexFunc(files, func(id identity) bool { return sameKey(id.public, signer.PublicKey()) }); i >= 0 {
			named, files = append(named, signer), slices.Delete(files, i, i+1)
		} else if !l.config.on("identitiesonly") {
			unnamed = append(unnamed, signer)
		}
	}
	var allowed []gossh.Signer
	for _, signer := range slices.Concat(l.signersOf(l.certificates), l.textKey, named, unnamed, l.signersOf(files)) {
		if signer = l.restrict(signer); signer != nil {
			allowed = append(allowed, signer)
		}
	}
	return allowed
}

// signersOf leaves out the identities that have no usable private key.
func (l *login) signersOf(identities []identity) (signers []gossh.Signer) {
	for _, id := range identities {
		if signer := l.signerOf(id); signer != nil {
			signers = append(signers, signer)
		}
	}
	return signers
}

func (l *login) signerOf(id identity) gossh.Signer {
	if cert, ok := id.public.(*gossh.Certificate); ok {
		private := cmp.Or(findKey(l.textKey, cert.Key), findKey(l.agentKeys, cert.Key))
		isItsKey := func(other identity) bool { return sameKey(other.public, cert.Key) }
		if i := slices.IndexFunc(l.identities, isItsKey); private == nil && i >= 0 {
			private = l.signerOf(l.identities[i])
		}
		if private == nil {
			return nil
		}
		signer, _ := gossh.NewCertSigner(cert, private) // it fails only if the keys differ
		return signer
	}
	if !id.file.encrypted || l.dialer.Passphrase == nil {
		return id.file.signer
	}
	unlock := func() (signer gossh.Signer, err error) {
		l.untimed(func() { signer, err = id.file.unlock() })
		if err != nil {
			l.passOver(id.file.path, err)
		}
		return signer, err
	}
	if id.public != nil {
		return lockedSigner{id.public, unlock}
	}
	signer, _ := unlock() // passOver has the error
	return signer
}

func findKey(signers []gossh.Signer, public gossh.PublicKey) gossh.Signer {
	if i := slices.IndexFunc(signers, func(s gossh.Signer) bool { return sameKey(s.PublicKey(), public) }); i >= 0 {
		return signers[i]
	}
	return nil
}

// restrict applies PubkeyAcceptedAlgorithms and RequiredRSASize. It returns nil for a key that they rule out.
func (l *login) restrict(signer gossh.Signer) gossh.Signer {
	public := signer.PublicKey()
	var algorithms []string
	accepted := cmp.Or(l.config.get("pubkeyacceptedalgorithms"), l.config.get("pubkeyacceptedkeytypes"))
	for algorithm := range strings.SplitSeq(accepted, ",") {
		if keyType(algorithm) == public.Type() {
			algorithms = append(algorithms, strings.TrimSuffix(algorithm, certSuffix))
		}
	}
	if len(algorithms) == 0 || l.config.tooShort(public) {
		l.passOver(gossh.FingerprintSHA256(public), fmt.Errorf("ssh_config allows no %s key of this size", public.Type()))
		return nil
	}
	if chooser, ok := signer.(gossh.AlgorithmSigner); ok && strings.HasPrefix(public.Type(), gossh.KeyAlgoRSA) {
		signer, _ = gossh.NewSignerWithAlgorithms(chooser, algorithms) // they all suit an RSA key
	}
	return signer
}

const certSuffix = "-cert-v01@openssh.com"

var rsaAlgorithms = strings.NewReplacer(gossh.KeyAlgoRSASHA256, gossh.KeyAlgoRSA, gossh.KeyAlgoRSASHA512, gossh.KeyAlgoRSA)

// keyType returns the type of key that a signature algorithm needs. Only RSA has several.
func keyType(algorithm string) string { return rsaAlgorithms.Replace(algorithm) }

// tooShort applies RequiredRSASize.
func (c *config) tooShort(key gossh.PublicKey) bool {
	key, _ = gossh.ParsePublicKey(key.Marshal()) // an agent's keys come unparsed
	if cert, ok := key.(*gossh.Certificate); ok {
		key = cert.Key
	}
	parsed, ok := key.(gossh.CryptoPublicKey)
	if !ok {
		return false
	}
	public, ok := parsed.CryptoPublicKey().(*rsa.PublicKey)
	return ok && public.N.BitLen() < c.number("requiredrsasize")
}

func (l *login) passOver(key string, why error) {
	l.passedOver = append(l.passedOver, fmt.Sprintf("%s was not used: %v", key, why))
}

func (l *login) agentSigners() (signers []gossh.Signer) {
	socket := l.config.agentSocket(l.options)
	if socket == "" {
		return nil
	}
	agent, err := l.dialer.agent(l.ctx, socket)
	if err != nil {
		l.passOver("the agent", err)
		return nil
	}
	for _, signer := range agent.signers {
		signers = append(signers, agentSigner{signer.(gossh.AlgorithmSigner), l})
	}
	return signers
}

// An agentSigner hands the login to ssh if the agent will not sign. A key that was
// added with "ssh-add -h" needs a message that only ssh sends, and its listing does not show that.
type agentSigner struct {
	gossh.AlgorithmSigner
	login *login
}

func (s agentSigner) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*gossh.Signature, error) {
	signature, err := s.AlgorithmSigner.SignWithAlgorithm(rand, data, algorithm)
	if err != nil {
		s.login.fatal = needsSystem("the agent would not sign")
	}
	return signature, err
}
