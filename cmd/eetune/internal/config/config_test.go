package config

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/host/fleet"
)

func load(t *testing.T, file string, args ...string) (Settings, error) {
	t.Chdir(t.TempDir())
	flags := Flags()
	if err := errors.Join(os.WriteFile("eetune.yaml", []byte(file), 0o644), flags.Parse(args)); err != nil {
		t.Fatal(err)
	}
	return Load("", flags)
}

func TestFlagBeatsEnvironmentBeatsFileBeatsDefault(t *testing.T) {
	t.Setenv("EETUNE_NOFILE", "2000")
	t.Setenv("EETUNE_FORKS", "2")
	t.Setenv("EETUNE_INVENTORY", "a,b,")
	s, err := load(t, "\uFEFFnofile: 3000\r\nforks: 3\r\nbudget: 3s\r\njails: yes\r\nserial: [1, 10%]\r\nbackend: a, b\r\n",
		"--nofile=1000")
	if err != nil || s.Nofile != 1000 || s.Forks != 2 || s.Budget != 3*time.Second || s.SetupTimeout != time.Minute || !s.Jails ||
		s.Serial[1] != (fleet.Amount{N: 10, Percent: true}) || len(s.Backend) != 2 || s.Inventory[0] != "a,b," {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestScalarsAreReadByTheirText(t *testing.T) {
	t.Setenv("EETUNE_SERIAL", "1,50%")
	t.Setenv("EETUNE_FORKS", "010")
	s, err := load(t, "log_level: debug\nreason: 42\nmax_fail: 3\nmin_gain: 20%\nsystem_ssh: off\nplugins: [{name: a, "+
		"options: {n: 1}}]\n")
	if err != nil || len(s.Serial) != 2 || s.Forks != 10 || s.LogLevel.String() != "debug" || s.Reason != "42" ||
		s.MaxFail.N != 3 ||
		s.MinGain.Fraction != 0.2 || s.SystemSSH || s.Plugins[0].Options["n"] != "1" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"nofiles: 1":                      `no setting "nofiles"`,
		"budget: 30":                      "needs a unit",
		"nofile: 1k":                      "whole number",
		"nofile: 3":                       "must be from 256",
		"min_gain: 0.1":                   "is no gain",
		"log_level: loud":                 "loud",
		"format: xml":                     "text or json",
		"jails: maybe":                    "true or false",
		"plugins: [{name: a, pth: x}]":    "pth",
		"plugins: [{path: x}]":            "needs a name",
		"plugin_dirs: [.]":                "never taken from the current folder",
		"nofile: 1024\n\tforks: 2":        "line 2",
		"nofile: 1024\nnofile: 2048":      "already defined",
		strings.Repeat("#", 1<<20) + "\n": "size limit",
	} {
		if _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.30q: got %v, want %q", file, err, want)
		}
	}
}
