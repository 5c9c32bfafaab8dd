package main

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
)

// wheelPlatforms has pip's names for each system and architecture that gets a wheel.
// The binary is static, so it suits glibc and musl alike. macOS 12 is the oldest that Go 1.26 runs on.
var wheelPlatforms = map[string][]string{
	"linux/amd64":  {"manylinux2014_x86_64", "manylinux_2_17_x86_64", "musllinux_1_1_x86_64"},
	"linux/arm64":  {"manylinux2014_aarch64", "manylinux_2_17_aarch64", "musllinux_1_1_aarch64"},
	"darwin/amd64": {"macosx_12_0_x86_64"},
	"darwin/arm64": {"macosx_12_0_arm64"},
}

// The wheel requires no package, so that installing it never changes which Ansible the user has.
const wheelMetadata = `Metadata-Version: 2.1
Name: eetune
Version: %s
Summary: Explains an Ansible playbook, and runs it faster without editing it
Author: The eetune maintainers
Project-URL: Source, https://github.com/eetune/eetune

This package holds the eetune program. Install it beside ansible-core 2.14 or later, and run "eetune --help".
`

// writeOwnWheel builds the wheel for this machine alone.
func writeOwnWheel(dir, ldflags string) error {
	platforms := wheelPlatforms[runtime.GOOS+"/"+runtime.GOARCH]
	if platforms == nil {
		return fmt.Errorf("there is no wheel for %s/%s; use make install", runtime.GOOS, runtime.GOARCH)
	}
	stage, err := os.MkdirTemp("", "eetune-wheel-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	program := filepath.Join(stage, "eetune")
	build := []string{"build", "-trimpath", "-ldflags", ldflags, "-o", program, "./cmd/eetune"}
	if err := errors.Join(os.MkdirAll(dir, 0o755), goCommand([]string{"CGO_ENABLED=0"}, build...)); err != nil {
		return err
	}
	if err := writeWheel(dir, program, platforms); err != nil {
		return err
	}
	log.Printf("Wrote the wheel to %s. To install it: pip install --no-index --find-links %[1]s eetune", dir)
	return nil
}

// writeWheel packs the program as a script, which an installer puts into the environment's bin as it is.
// So no Python starts when eetune does.
func writeWheel(dir, program string, platforms []string) error {
	binary, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	name := "eetune-" + bundle.Version()
	file, err := os.Create(filepath.Join(dir, name+"-py3-none-"+strings.Join(platforms, ".")+".whl"))
	if err != nil {
		return err
	}
	archive, record := zip.NewWriter(file), ""
	add := func(path string, mode fs.FileMode, data []byte) error {
		// With a fixed time, the same binary gives the same wheel.
		header := &zip.FileHeader{Name: path, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(mode)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(data)
		}
		sum := sha256.Sum256(data)
		record += fmt.Sprintf("%s,sha256=%s,%d\n", path, base64.RawURLEncoding.EncodeToString(sum[:]), len(data))
		return err
	}
	info, wheel := name+".dist-info/", "Wheel-Version: 1.0\nGenerator: eetune\nRoot-Is-Purelib: false\n"
	for _, platform := range platforms {
		wheel += "Tag: py3-none-" + platform + "\n"
	}
	err = errors.Join(
		add(name+".data/scripts/eetune", 0o755, binary),
		add(info+"METADATA", 0o644, fmt.Appendf(nil, wheelMetadata, bundle.Version())),
		add(info+"WHEEL", 0o644, []byte(wheel)))
	return errors.Join(err, add(info+"RECORD", 0o644, []byte(record+info+"RECORD,,\n")), archive.Close(), file.Close())
}
