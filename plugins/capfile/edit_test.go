package capfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	defaultRecord = "default:\\\n\t:openfiles=unlimited:\n"
	rootRecord    = "root:\\\n\t:tc=default:\n"
	small         = defaultRecord + rootRecord + "web:tc=default:\n"
)

var (
	root  = User{Name: "root"}
	alice = User{Name: "alice", UID: 1001}
	web   = User{Name: "www", UID: 80, Class: "web"}
)

func added(class, parent string) string {
	return fmt.Sprintf("# eetune added class %q: soft limit of 4096 open files\n%s:\\\n\t:openfiles-cur=4096:\\\n\t:tc=%s:\n",
		class, class, parent)
}

func TestCap(t *testing.T) {
	tests := []struct {
		name, text string
		user       User
		accounts   []User
		want       string
		assign     string
	}{
		{name: "root in its own record", text: small, user: root, accounts: []User{root, {Name: "toor"}, alice},
			want: defaultRecord + "# eetune capped class \"root\": soft limit of 4096 open files\nroot:\\\n" +
				"\t:openfiles-cur=4096:\\\n\t:tc=default:\nweb:tc=default:\n"},
		{name: "root without a record", text: defaultRecord, user: root, want: defaultRecord + added("root", "default")},
		{name: "root as an alias of default", text: "default|root:x:\n", user: root,
			want: "default|root:x:\n" + added("eetune-root", "root"), assign: "eetune-root"},
		{name: "root inherited", text: small + "ops:tc=root:\n", user: root,
			want: small + "ops:tc=root:\n" + added("eetune-root", "root"), assign: "eetune-root"},
		{name: "never default", text: small, user: alice, accounts: []User{alice}, want: small + added("eetune-alice", "default"),
			assign: "eetune-alice"},
		{name: "never daemon", text: small + "daemon:x:\n", user: User{UID: 7, Class: "daemon"}, accounts: []User{},
			want: small + "daemon:x:\n" + added("eetune-7", "daemon"), assign: "eetune-7"},
		{name: "a class of one's own", text: small, user: web, accounts: []User{root, web},
			want: defaultRecord + rootRecord +
				"# eetune capped class \"web\": soft limit of 4096 open files\nweb:openfiles-cur=4096:tc=default:\n"},
		{name: "a shared class", text: small, user: web, accounts: []User{web, {UID: 81, Class: "web"}},
			want: small + added("eetune-www", "web"), assign: "eetune-www"},
		{name: "unknown neighbours", text: small, user: web, want: small + added("eetune-www", "web"), assign: "eetune-www"},
		{name: "a name that is no class name", text: small, user: User{Name: "a:b|$(c)", UID: 9},
			want: small + added("eetune-9", "default"), assign: "eetune-9"},
		{name: "an open last record stays dead", text: small + "late:x:", user: alice,
			want: small + added("eetune-alice", "default") + "late:x:", assign: "eetune-alice"},
		{name: "above a stray line", text: defaultRecord + "oops\nz:x:\n", user: alice,
			want: added("eetune-alice", "default") + defaultRecord + "oops\nz:x:\n", assign: "eetune-alice"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			edit, err := parse(t, test.text).Cap(test.user, 4096, test.accounts)
			if err != nil {
				t.Fatal(err)
			}
			if string(edit.Data) != test.want {
				t.Errorf("got:\n%s\nwant:\n%s", edit.Data, test.want)
			}
			if edit.Assign != (test.assign != "") || edit.Assign && edit.Class != test.assign {
				t.Errorf("class %q, assign %v; want to assign %q", edit.Class, edit.Assign, test.assign)
			}
		})
	}
}

func TestCapRefuses(t *testing.T) {
	for want, text := range map[string]string{
		"not for this user alone": small + "eetune-alice:x:\n",
		"cannot log in":           "default:tc=gone:\n",
		"would change too":        small + "other:tc=eetune-alice:\n",
	} {
		if _, err := parse(t, text).Cap(alice, 4096, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := parse(t, small).Cap(root, 3, nil); err == nil {
		t.Error("a limit of 3, with which no shell starts, was accepted")
	}
}

func capped(t fataler, f *File, u User, n int64) *File {
	t.Helper()
	edit, err := f.Cap(u, n, nil)
	if err != nil {
		t.Fatalf("Cap: %v", err)
	}
	return parse(t, edit.Data)
}

func TestSecondCapReplacesTheFirst(t *testing.T) {
	for _, user := range []User{root, alice} {
		original := parse(t, small)
		first := capped(t, original, user, 4096)
		second := capped(t, first, user, 1024)
		if want := capped(t, original, user, 1024); second.text != want.text {
			t.Errorf("got:\n%s\nwant:\n%s", second.text, want.text)
		}
		if back, err := second.Revert(first, second); err != nil || string(back) != first.text {
			t.Errorf("Revert gave %q, %v; want the first cap", back, err)
		}
	}
}

func TestRevertKeepsEditsToTheCap(t *testing.T) {
	original := parse(t, small)
	forRoot, forAlice := capped(t, original, root, 4096), capped(t, original, alice, 4096)
	tests := []struct {
		after       *File
		later, want string
	}{
		{forRoot, strings.Replace(forRoot.text, "cur=4096", "cur=9999", 1), "has been edited"},
		{forAlice, strings.TrimSuffix(forAlice.text, "\n") + "umask=077:\n", "has been edited"},
		{forAlice, forAlice.text + "child:tc=eetune-alice:\n", "now inherits"},
	}
	for _, test := range tests {
		if _, err := parse(t, test.later).Revert(original, test.after); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %q", test.later, err, test.want)
		}
	}
}

// checkCap holds Cap to its promises, and reports whether it made an edit.
func checkCap(t fataler, f *File, user User, n int64, accounts []User) bool {
	t.Helper()
	edit, err := f.Cap(user, n, accounts)
	if err != nil {
		return false
	}
	edited, moved := parse(t, edit.Data), user
	if edit.Assign {
		moved.Class = edit.Class
	}
	was, _ := f.Class(user)
	if now, err := edited.Class(moved); err != nil || now.Soft.Value != n || now.Hard != was.Hard || now.Name != edit.Class {
		t.Fatalf("%+v had %+v and has %+v, %v in:\n%s", user, was, now, err, edit.Data)
	}
	for _, other := range append([]User{{UID: -1}, {UID: -1, Class: daemonClass}}, accounts...) {
		was, _ := f.Class(other)
		if now, _ := edited.Class(other); other.UID != user.UID && now != was {
			t.Fatalf("%+v went from %+v to %+v in:\n%s", other, was, now, edit.Data)
		}
	}
	for _, u := range []User{user, moved} {
		if again, err := edited.Cap(u, n, accounts); err != nil || !bytes.Equal(again.Data, edit.Data) {
			t.Fatalf("a second Cap gave %q, %v after %q", again.Data, err, edit.Data)
		}
	}
	if back, err := edited.Revert(f, edited); err != nil || string(back) != f.text {
		t.Fatalf("Revert gave %q, %v; want %q", back, err, f.text)
	}
	return true
}

func TestCapsEveryRecordedCase(t *testing.T) {
	for _, c := range recordedCases(t) {
		f := parse(t, readCase(t, c.File))
		for _, q := range c.Queries {
			user := User{UID: q.UID, Class: q.Class}
			usable := q.Text["error"] == nil && fmt.Sprint(q.Text) == fmt.Sprint(q.DB)
			noRoomForAChild := strings.Contains(c.File, "tc-depth") && q.UID != 0
			if !checkCap(t, f, user, 777, nil) && usable && !noRoomForAChild {
				_, err := f.Cap(user, 777, nil)
				t.Errorf("%s: %+v: %v", c.File, user, err)
			}
		}
	}
}

var (
	classNames = []string{"default", "root", "daemon", "staff", "web", "db|Data base"}
	someFields = []string{"openfiles=unlimited", "openfiles=2048", "openfiles-cur=512", "openfiles-cur#64", "openfiles-cur@",
		"openfiles-max=0x4000", "umask=022", "lang=d\xe9", ""}
)

// drawRecords draws a sound file, a record at a time. A class inherits only from earlier ones.
func drawRecords(t *rapid.T) []string {
	var records []string
	for i, name := range classNames {
		parts := rapid.SliceOfN(rapid.SampledFrom(someFields), 0, 3).Draw(t, "fields")
		if i > 0 && rapid.Bool().Draw(t, "inherits") {
			parts = append(parts, "tc="+classNames[rapid.IntRange(0, i-1).Draw(t, "parent")])
		}
		separator := rapid.SampledFrom([]string{":", ":\\\n\t:", ":\\\n    :"}).Draw(t, "layout")
		comment := rapid.SampledFrom([]string{"", "\n", "# caf\xe9\n", "#root:\\\n#\t:openfiles=1:\n"}).Draw(t, "comment")
		records = append(records, comment+strings.Join(append([]string{name}, parts...), separator)+":\n")
	}
	return rapid.Permutation(records).Draw(t, "order")
}

func drawUsers(t *rapid.T) []User {
	users := make([]User, 3)
	for i := range users {
		users[i] = User{UID: i, Class: rapid.SampledFrom([]string{"", "root", "daemon", "staff", "web", "Data base",
			"nosuch"}).Draw(t, "class")}
	}
	return rapid.Permutation(users).Draw(t, "users")
}

func TestCapChangesOneLimitAndComesOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, users := parse(t, strings.Join(drawRecords(t), "")), drawUsers(t)
		if !checkCap(t, f, users[0], rapid.Int64Range(fewestFiles, 1<<24).Draw(t, "limit"), users) {
			t.Fatalf("a sound file was refused")
		}
	})
}

func TestRevertAfterUnrelatedEdits(t *testing.T) {
	later := []func(string) string{
		func(s string) string { return "# a new first line\n" + s },
		func(s string) string { return s + "late:\\\n\t:openfiles-cur=4096:\\\n\t:tc=default:\n" },
		func(s string) string { return strings.ReplaceAll(s, "umask=022", "umask=027:priority=1") },
		func(s string) string { return strings.ReplaceAll(s, "# caf\xe9\n", "") },
	}
	rapid.Check(t, func(t *rapid.T) {
		before, users := parse(t, strings.Join(drawRecords(t), "")), drawUsers(t)
		edit, err := before.Cap(users[0], 4096, users)
		if err != nil {
			t.Fatal(err)
		}
		current, want := string(edit.Data), before.text
		for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(later)-1), 1, -1, rapid.ID).Draw(t, "edits") {
			current, want = later[i](current), later[i](want)
		}
		if got, err := parse(t, current).Revert(before, parse(t, edit.Data)); err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func FuzzFile(f *testing.F) {
	for _, c := range recordedCases(f) {
		if data := readCase(f, c.File); len(data) < 1024 {
			f.Add(data, "a")
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, class string) {
		file, err := Parse(data)
		if err != nil || bytes.Contains(data, []byte("eetune")) {
			t.Skip()
		}
		oddities, c := file.Oddities(), file.Compile()
		broken := slices.ContainsFunc(oddities, func(o Oddity) bool { return o.Breaks })
		if !broken && (c.Status != 0 || len(c.Stderr) > 0) {
			t.Errorf("cap_mkdb says %q, and no oddity explains it", c.Stderr)
		}
		if len(oddities) == 0 {
			for _, name := range []string{defaultClass, rootClass} {
				inText, _ := file.lookup(name)
				if inDB, _ := c.DB.lookup(name); inDB != inText {
					t.Errorf("no oddity explains that the text has %q, and the database %q", inText, inDB)
				}
			}
		}
		checkCap(t, file, root, 777, nil)
		user := User{UID: 1001, Class: class}
		checkCap(t, file, user, 777, []User{root, user})
	})
}
