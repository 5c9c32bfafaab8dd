package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/build"
)

// withoutEetune takes the test's own eetune off PATH, and returns the module's folder.
func (p project) withoutEetune() string {
	p.Must(os.Remove(filepath.Join(p.Bin, "eetune")))
	p.Sh(0, "! command -v eetune")
	root, err := build.Root()
	p.Must(err)
	return root
}

// withWheel builds this machine's wheel into the folder wheels.
func (p project) withWheel() project {
	cmd := exec.Command("go", "run", "./cmd/eetune/internal/release", "wheel", p.Dir+"/wheels", "-s -w")
	cmd.Dir, cmd.Env = p.withoutEetune(), append(os.Environ(), "GOFLAGS=-buildvcs=false")
	if out, err := cmd.CombinedOutput(); err != nil {
		p.Fatalf("%v\n%s", err, out)
	}
	return p
}

func TestFromPipToAFastPlaybook(t *testing.T) {
	p := newProject(t, 1).withWheel()
	// The environment gets the newest Ansible as pip would have given it: with a script that names the environment's Python.
	p.Sh(0, fmt.Sprintf(`%s -m venv --system-site-packages env
		for name in ansible ansible-playbook; do
			sed "1s|.*|#!$PWD/env/bin/python|" %s/$name >env/bin/$name; chmod 755 env/bin/$name
		done
		env/bin/pip install -q --no-index --find-links wheels eetune`,
		p.tool("ansible-newest", "python"), filepath.Dir(p.tool("ansible-newest", "ansible"))))

	// The environment is not active. PATH has Debian's Ansible, which cannot find this eetune.
	p.says("env/bin/eetune enable --user --yes", "not in force here: Ansible would not find eetune")
	p.says("env/bin/ansible-playbook site.yml", "web1 ran over eetune")
	p.says("ln -s $PWD/env/bin/ansible-playbook linked; ./linked site.yml", "web1 ran over eetune")
	p.says("PATH=/none env/bin/eetune enable --user --yes", "is in force here")

	said := p.says("env/bin/pip uninstall -qy eetune; env/bin/ansible-playbook site.yml", "web1 ran over ssh")
	if strings.Contains(said, "eetune") {
		t.Errorf("a loader without eetune should say nothing:\n%s", said)
	}
	p.Sh(0, `env/bin/pip install -q --no-index wheels/*.whl; env/bin/eetune disable --user --yes
		test -z "$(find ~ -iname '*eetune*')"`)
}

func TestOtherInstallersTakeTheWheel(t *testing.T) {
	p := newProject(t, 1).withWheel()
	python, pip := p.tool("installers", "python"), p.tool("installers", "pip")
	pipx, uv := p.tool("installers", "pipx"), p.tool("installers", "uv")
	const works = "; ~/.local/bin/eetune version; "
	p.says(uv+" tool install -q --offline --python "+python+" wheels/*.whl"+works+uv+" tool uninstall eetune", "eetune version")
	// pipx upgrades its own pip first, and finds one in Python's library.
	p.says("export PIP_NO_INDEX=1 PIP_FIND_LINKS=$(echo "+filepath.Dir(python)+"/../lib/python3.13/ensurepip/_bundled); "+
		pipx+" install wheels/*.whl"+works+pipx+" uninstall eetune", "eetune version")

	// As under cron, ~/.local/bin is not on PATH.
	p.Sh(0, pip+" install -q --user --no-index wheels/*.whl; ~/.local/bin/eetune enable --yes")
	p.says("ansible-playbook site.yml", "web1 ran over eetune")
}

// go install packs the module by its own rules, so it would miss a file that only a clone has.
func TestGoInstallFromAGitURL(t *testing.T) {
	p := newProject(t, 1)
	root := p.withoutEetune()
	places, err := exec.Command("go", "env", "GOMODCACHE", "GOCACHE").Output()
	p.Must(err)
	modules, cache, _ := strings.Cut(strings.TrimSpace(string(places)), "\n")
	p.Sh(0, fmt.Sprintf(`git config --global safe.directory '*'
		git init -q --bare -b main eetune.git; git -C eetune.git fetch -q --update-shallow %s HEAD:main
		git config --global url.file://$PWD/eetune.git.insteadOf https://github.com/eetune/eetune
		export GOPRIVATE=github.com/eetune GOPROXY=file://%s/cache/download GOSUMDB=off
		export GOCACHE=%s GOMODCACHE=$PWD/modules GOFLAGS=-modcacherw
		GOBIN=%s go install github.com/eetune/eetune/cmd/eetune@main`, root, modules, cache, p.Bin))
	p.says("eetune run --fast -- ansible-playbook site.yml", "web1 ran over eetune")
	p.says("eetune enable --yes; ansible-playbook site.yml", "web1 ran over eetune")
}
