package main

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
)

// nfpm is run rather than imported, to keep its many modules out of plugin authors' builds.
const nfpm = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0"

const packageSpec = `name: eetune
version: %[1]s
arch: %[2]s
maintainer: The eetune maintainers
description: Finds why an Ansible playbook or a host is slow, and keeps the cures that prove faster
homepage: https://github.com/eetune/eetune
section: admin
recommends: [ansible-core]
overrides:
  deb: {depends: [openssh-client]}
  rpm: {depends: [openssh-clients]}
contents:
`

func writeDist(dir, ldflags string) error {
	stage, err := os.MkdirTemp("", "eetune-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	version, tree := bundle.Version(), filepath.Join(stage, "tree")
	if err := errors.Join(os.MkdirAll(dir, 0o755), writeShare(filepath.Join(tree, "share")),
		os.CopyFS(filepath.Join(tree, "share/doc/eetune"), os.DirFS("docs")), writeCollection(dir, version)); err != nil {
		return err
	}
	for _, system := range []string{"linux", "freebsd", "darwin"} {
		for _, arch := range []string{"amd64", "arm64"} {
			log.Printf("building %s/%s", system, arch)
			env := []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch}
			err := errors.Join(
				goCommand(env, "build", "-trimpath", "-ldflags", ldflags, "-o", tree+"/bin/", "./cmd/eetune"),
				goCommand(env, "build", "-trimpath", "-ldflags", ldflags, "-o", tree+"/libexec/eetune/",
					"./cmd/eetune-plugin-fsgroup"))
			if err == nil {
				err = writeTarball(filepath.Join(dir, fmt.Sprintf("eetune-%s-%s-%s.tar.gz", version, system, arch)),
					os.DirFS(tree))
			}
			if platforms := wheelPlatforms[system+"/"+arch]; err == nil && platforms != nil {
				err = writeWheel(dir, tree+"/bin/eetune", platforms)
			}
			if err == nil && system == "linux" {
				err = writePackages(dir, stage, tree, version, arch)
			}
			if err != nil {
				return err
			}
		}
	}
	return writeChecksums(dir)
}

func goCommand(env []string, args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stdout, os.Stderr
	return cmd.Run()
}

// writePackages lists files, not folders, so that the packages claim none of the system's.
func writePackages(dir, stage, tree, version, arch string) error {
	spec := fmt.Sprintf(packageSpec, version, arch)
	err := fs.WalkDir(os.DirFS(tree), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			spec += fmt.Sprintf("  - {src: %q, dst: %q}\n", filepath.Join(tree, name), "/usr/"+name)
		}
		return err
	})
	file := filepath.Join(stage, "nfpm.yaml")
	if err := errors.Join(err, os.WriteFile(file, []byte(spec), 0o600)); err != nil {
		return err
	}
	return errors.Join(
		goCommand(nil, "run", nfpm, "package", "--config", file, "--packager", "deb", "--target", dir),
		goCommand(nil, "run", nfpm, "package", "--config", file, "--packager", "rpm", "--target", dir))
}

func writeCollection(dir, version string) error {
	files, err := bundle.Collection()
	if err != nil {
		return err
	}
	tree := fstest.MapFS{}
	for name, data := range files {
		tree[name] = &fstest.MapFile{Data: data, Mode: 0o644}
	}
	return writeTarball(filepath.Join(dir, "eetune-host-"+version+".tar.gz"), tree)
}

func writeTarball(path string, tree fs.FS) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(file)
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(tree), archive.Close(), compressed.Close(), file.Close())
}

func writeChecksums(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var sums strings.Builder
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), entry.Name())
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), []byte(sums.String()), 0o644)
}
