package report

import (
	"regexp"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/testinfra/madeup"
)

func TestAProfileOnTheTerminal(t *testing.T) {
	run := hardening(2, 70)
	run.Module = nil
	p := result.Profile{Playbook: recordingOf(t, run), FastSaving: 3000,
		SpeedUps: []result.SpeedUp{{Name: "forks", Off: "it does not fit"}}}
	for _, cause := range []string{result.NoKnownCure, "first", "second", "third", "fourth", "fifth"} {
		p.Findings = append(p.Findings, result.PlaybookFinding{Cause: cause, Summary: "it is slow", Cost: 1000})
	}
	for verbose, patterns := range map[bool][]string{
		false: {
			`Every host skipped 60 of the 70 tasks, which took 2\.04 s, or 37% of the run`, `700 ms +13% +template +rendering`,
			`(?s)no-known-cure.*third.*and 2 more`, `--fast alone, .* about 3\.00 s, or 54%`, `forks +off: it does not fit`,
		},
		true: {`(?s)by the file that caused.*By task file.*By module:\s.* file +140 runs.*By tag:.*step0 +48 runs.*fifth`},
	} {
		var text strings.Builder
		NewTerminal(&text).Profile(p, verbose)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(text.String()) {
				t.Errorf("no %q in:%s", pattern, &text)
			}
		}
	}
}

func TestARecordingWithoutADivisionHasNoSuchTable(t *testing.T) {
	r := recordingOf(t, madeup.Run{Hosts: 1, Tasks: 3, Forks: 1})
	r.ControllerTime = nil
	var text strings.Builder
	if NewTerminal(&text).Profile(result.Profile{Playbook: r}, true); strings.Contains(text.String(), "The controller, by") {
		t.Error(&text)
	}
}

func TestTheHeadlineNamesTheFastConnection(t *testing.T) {
	r := recordingOf(t, madeup.Run{Hosts: 1, Tasks: 3, Forks: 1})
	for _, fast := range []bool{false, true} {
		if r.Controller.Fast = fast; strings.Contains(headline(r), "over the fast connection") != fast {
			t.Errorf("with fast %t, the headline is %q", fast, headline(r))
		}
	}
}

func TestSkippedTasksThatTookLittleAreNotZeroPercent(t *testing.T) {
	r := recordingOf(t, hardening(2, 70))
	if r.Wall *= 100; !strings.Contains(skippedWords(r), "or less than 1% of the run") {
		t.Error(skippedWords(r))
	}
}
