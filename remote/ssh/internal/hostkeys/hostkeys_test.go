package hostkeys

import (
	"crypto/ed25519"
	"errors"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"pgregory.net/rapid"
)

func testKey(seed byte) ssh.PublicKey {
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(append(make([]byte, 31), seed)).Public())
	return key
}

func lookup(text, name string) Known {
	store := Store{files: map[string]*file{"known": parse("known", text)}}
	return store.Lookup(Host{Name: name, Port: 22, UserFiles: []string{"known"}})
}

func TestMatchAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab\[*?]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab\[]{0,6}`).Draw(t, "name")
		want := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".", "[", `\[`).Replace(pattern) + "$").MatchString(name)
		if Match([]string{pattern}, name) != want || Match([]string{"*", "!" + pattern}, name) == want {
			t.Errorf("want %t", want)
		}
	})
}

func TestJunkDoesNotHideALine(t *testing.T) {
	key, other := testKey(1), testKey(2)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"web", "db,WEB", "w?b", "*,!db", knownhosts.HashHostname("web")}).Draw(t, "name")
		line := name + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + rapid.SampledFrom([]string{"\n", "\r\n", " comment\n"}).Draw(t, "end")
		text := rapid.String().Draw(t, "before") + "\n" + line + rapid.String().Draw(t, "after")
		if err := lookup(text, "Web").Check(key); err != nil {
			t.Errorf("the right key: %v", err)
		}
		if err := lookup(text, "web").Check(other); !errors.Is(err, ErrChanged) {
			t.Errorf("another key: %v", err)
		}
	})
}

func FuzzOnlyAListedKeyPasses(f *testing.F) {
	listed := string(ssh.MarshalAuthorizedKey(testKey(1)))
	for _, prefix := range []string{"web ", "@revoked * ", "@cert-authority * ", "|1|AA==|AA== ", "@", "|1| "} {
		f.Add(prefix + listed)
	}
	unlisted := testKey(2)
	f.Fuzz(func(t *testing.T, text string) {
		if lookup(text, "web").Check(unlisted) == nil {
			t.Error("a key that is not on file was accepted")
		}
	})
}
