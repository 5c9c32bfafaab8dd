package cure

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/option"
	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/store/cfgfile"
)

// A configFile is the ansible.cfg that Ansible reads, or the one that it would read if eetune made it.
type configFile struct {
	path, text string
	exists     bool
	// folder is where relative paths start from, once the settings are in the project.
	folder string
	// foreign says why eetune may not write it. mayCopy says that a copy in the project would then be read, and mean the same.
	foreign string
	mayCopy bool
	// absolutePaths is the environment that makes a copy in another folder mean the same.
	absolutePaths []string
}

const configName = "ansible.cfg"

// findConfig never plans a new file while another is in force, as Ansible reads only the first that it finds.
func (w *Writer) findConfig(answer option.Answer) (configFile, error) {
	root := w.Project.Root()
	own := filepath.Join(root, configName)
	c := configFile{path: own, folder: root, absolutePaths: answer.AbsolutePaths}
	var whyNotOwn string
	_, taken := os.Lstat(own)
	switch info, err := os.Stat(root); {
	case err != nil:
		return c, fmt.Errorf("%w; name the project's folder with --project", err)
	case w.Project.Relative(".") != ".":
		whyNotOwn = "Ansible looks for an ansible.cfg in the working folder, which is not the project"
	case info.Mode()&0o002 != 0:
		whyNotOwn = "Ansible ignores an ansible.cfg in a folder that everyone can write to"
	case os.Getenv("ANSIBLE_CONFIG") != "" && answer.File != "":
		whyNotOwn = "ANSIBLE_CONFIG names it"
	case taken == nil:
		whyNotOwn = "the project's ansible.cfg leads elsewhere"
	case len(answer.Relative) > 0:
		whyNotOwn = "in a copy, the relative paths of " + wording.List(answer.Relative) + " would lead elsewhere"
	}
	if answer.File == "" {
		c.foreign = whyNotOwn
		return c, nil
	}
	text, err := os.ReadFile(answer.File)
	c.path, c.text, c.exists = answer.File, string(text), true
	if w.Project.Owns(c.path) {
		c.folder = filepath.Join(root, w.Project.Relative(filepath.Dir(c.path)))
	} else if c.foreign, c.mayCopy = c.path+" is in force, and is outside the project", whyNotOwn == ""; !c.mayCopy {
		c.foreign += "; " + whyNotOwn
	}
	return c, err
}

// shown is the file's name as the user would type it.
func (c configFile) shown() string {
	here, _ := os.Getwd()
	if resolved, err := filepath.EvalSymlinks(here); err == nil {
		here = resolved
	}
	if relative, err := filepath.Rel(here, c.path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return c.path
}

// mayHoldSecret matches the ssh arguments in which people put passwords.
var mayHoldSecret = regexp.MustCompile(`(?i)ProxyCommand|SetEnv|pass`)

// diff shows edits without the lines around them, as an ansible.cfg may hold a token. Each hunk names its section instead.
func (w *Writer) diff(config configFile, text string, offers ...*offer) string {
	from := config.shown()
	if !config.exists {
		from = os.DevNull
	}
	old := wholeLines(config.text)
	plain, _ := udiff.ToUnified(from, config.shown(), old, udiff.Lines(old, wholeLines(text)), 0)
	diff, added := withSections(plain, text), ""
	for _, o := range offers {
		for _, s := range o.plan.Settings {
			value, _, _ := cfgfile.Get(config.text, s.Section, s.Key)
			for part := range strings.SplitSeq(value, "\n") {
				if mayHoldSecret.MatchString(part) {
					diff = strings.ReplaceAll(diff, part, "...")
				}
			}
		}
		for _, f := range o.folders(nil) {
			if len(f.files) > 0 {
				added += fmt.Sprintf("+++ %s/, with %d files that %s\n",
					filepath.Join(w.Project.Dir, f.name), len(f.files), f.does)
			}
		}
	}
	return diff + added
}

// withSections adds to each hunk's header the section that its first new line is in, unless that line starts a section itself.
func withSections(diff, text string) string {
	var b strings.Builder
	lines := strings.Split(text, "\n")
	for line := range strings.Lines(diff) {
		if m := hunkHeader.FindStringSubmatch(line); m != nil {
			at, _ := strconv.Atoi(m[1])
			for at = min(max(at, 1), len(lines)); at < len(lines) && strings.TrimSpace(lines[at-1]) == ""; {
				at++
			}
			for i, above := range slices.Backward(lines[:at]) {
				if header := sectionHeader.FindString(above); header != "" {
					if i < at-1 {
						line = strings.TrimSpace(line) + " " + strings.TrimSpace(header) + "\n"
					}
					break
				}
			}
		}
		b.WriteString(line)
	}
	return b.String()
}

var (
	hunkHeader    = regexp.MustCompile(`^@@ -\S+ \+(\d+)`)
	sectionHeader = regexp.MustCompile(`^\s*\[[^]]+\]`)
)

// wholeLines ends every line alike, or a last line that only gains its end would be shown.
func wholeLines(text string) string {
	if text = strings.ReplaceAll(text, "\r\n", "\n"); text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
