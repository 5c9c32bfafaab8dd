// Package kubernetes starts a real one-node cluster inside the lab's namespaces,
// where there is no route out. setup.sh installs its programs.
//
// The tests that use it have the build tag "kubernetes".
package kubernetes

import (
	"bufio"
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/eetune/eetune/testinfra/lab"
)

//go:embed node.sh containerd.toml kubelet.yaml
var assets embed.FS

// A Cluster has the contexts admin, which is current, and viewer, whose user has no role.
type Cluster struct {
	Kubeconfig string

	dir, tools string
	node       *exec.Cmd
	lifeline   io.Closer // the node ends when this closes
}

// Tools returns the folder into which setup.sh has installed the programs.
func Tools() (string, error) {
	dir := filepath.Join(cmp.Or(os.Getenv("EETUNE_TOOLS"), os.Getenv("HOME")+"/.cache/eetune-tools"), "kubernetes")
	for _, program := range []string{"conda/bin/kubelet", "debian/usr/bin/containerd"} {
		if _, err := os.Stat(filepath.Join(dir, program)); err != nil {
			return "", fmt.Errorf("%s is not in %s; run testinfra/kubernetes/setup.sh", filepath.Base(program), dir)
		}
	}
	return dir, nil
}

// Start returns once the node is Ready. It takes a lab, as only the lab's network
// may hold a cluster, and only one at a time.
func Start(l *lab.Lab) (c *Cluster, err error) {
	c = &Cluster{dir: filepath.Join(l.Dir, "cluster"), Kubeconfig: filepath.Join(l.Dir, "cluster", "kubeconfig")}
	if c.tools, err = Tools(); err != nil {
		return nil, err
	}
	if err := os.CopyFS(c.dir, assets); err != nil {
		return nil, err
	}
	var log bytes.Buffer
	c.node = exec.Command("unshare", "--pid", "--mount", "--uts", "--ipc", "--mount-proc", "--kill-child", "sh", "node.sh")
	c.node.Dir, c.node.Env, c.node.Stderr = c.dir, c.env(), &log
	if c.lifeline, err = c.node.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := c.node.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.node.Start(); err != nil {
		return nil, err
	}
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "ready\n" {
		return nil, fmt.Errorf("the cluster did not start: %w\n%s",
			errors.Join(c.Stop(), errors.New("the node is not Ready")), &log)
	}
	return c, nil
}

func (c *Cluster) env() []string {
	var path []string
	for _, dir := range []string{"conda/bin", "debian/usr/bin", "debian/usr/sbin", "debian/bin"} {
		path = append(path, filepath.Join(c.tools, dir))
	}
	return []string{
		"PATH=" + strings.Join(path, ":") + ":/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + c.dir, "KUBECONFIG=" + c.Kubeconfig,
	}
}

// Kubectl runs kubectl as admin and returns its stdout. An error carries its stderr.
func (c *Cluster) Kubectl(stdin string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(c.tools, "conda/bin/kubectl"), args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = c.env(), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// Volume makes a folder of empty files, a thousand to a subfolder, which the node sees at the same path.
func (c *Cluster) Volume(name string, files int) (string, error) {
	const perFolder = 1000
	root := filepath.Join(c.dir, "volumes", name)
	err := os.MkdirAll(root, 0o755)
	for i := 0; i < files && err == nil; i++ {
		folder := fmt.Sprintf("%s/%d", root, i/perFolder)
		if i%perFolder == 0 {
			err = os.Mkdir(folder, 0o755)
		}
		err = errors.Join(err, os.WriteFile(fmt.Sprintf("%s/%d", folder, i), nil, 0o644))
	}
	return root, err
}

// Stop ends every process of the cluster.
func (c *Cluster) Stop() error {
	c.lifeline.Close()
	return c.node.Wait()
}
