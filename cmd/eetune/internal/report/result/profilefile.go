package result

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/eetune/eetune/cmd/eetune/internal/base/rewrite"
	"github.com/eetune/eetune/facts/play"
)

// maxFileSize leaves room for the events of play.MaxRuns runs, which take up to about a kibibyte each.
const maxFileSize = 2 << 30

var profileStart = regexp.MustCompile(`"command":\s*"` + ProfileCommand + `"|^\{\s*"(playbook|findings)":`)

// open skips the byte order mark with which a shell on Windows saves redirected output.
func open(path string) (*bufio.Reader, *os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	return bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 1<<20), file, nil
}

// IsProfile reports whether a file is a recording of a playbook, in either form.
func IsProfile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a pipe can be read only once
		return false
	}
	reader, file, err := open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := reader.Peek(100)
	return play.AreEvents(start) || profileStart.Match(start)
}

// ReadProfile opens what profile saved, or the callback's events. A file that was cut short is read
// as far as it goes. Findings is nil unless the file holds them whole.
func ReadProfile(path string) (profile Profile, err error) {
	reader, file, err := open(path)
	if err != nil {
		return profile, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileSize {
		return profile, fmt.Errorf("%s is above the size limit of %d GiB for a recording; record fewer hosts, with --limit", path,
			maxFileSize>>30)
	}
	if start, _ := reader.Peek(100); play.AreEvents(start) {
		profile.Playbook, err = play.ReadEvents(reader)
	} else {
		profile, err = decodeProfile(reader)
	}
	if err != nil {
		return profile, fmt.Errorf("%s: %w", path, err)
	}
	return profile, nil
}

// decodeProfile decodes one task at a time, so that those before a cut are kept.
func decodeProfile(r io.Reader) (Profile, error) {
	profile, d := Profile{Playbook: new(play.Recording)}, json.NewDecoder(r)
	recording := profile.Playbook
	tasks := func() error {
		return eachElement(d, '[', func() error {
			var task play.Task
			err := d.Decode(&task)
			if err == nil {
				recording.Tasks = append(recording.Tasks, task)
			}
			return err
		})
	}
	err := decodeFields(d, &profile, "playbook", func() error {
		if profile.Version > ProfileVersion {
			return errors.ErrUnsupported // the rest may mean something else
		}
		return decodeFields(d, recording, "tasks", tasks)
	})
	_, broken := errors.AsType[*json.SyntaxError](err)
	switch cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
	case profile.Version > ProfileVersion:
		return profile, fmt.Errorf("it has format version %d, and this eetune reads version %d; upgrade eetune",
			profile.Version, ProfileVersion)
	case broken:
		return profile, fmt.Errorf("it is damaged after byte %d (%w); record the playbook again", d.InputOffset(), err)
	case err != nil && !cut:
		return profile, fmt.Errorf("it is not a recording (%w); make one with `eetune profile --out`", err)
	case cut && len(recording.Tasks) == 0:
		return profile, errors.New("it is truncated before its first task; save the recording again")
	case cut:
		profile.Findings = nil
		recording.EndAtLastRun()
	}
	return profile, recording.Validate()
}

// decodeFields decodes an object into a struct, but for one field, which read takes.
func decodeFields(d *json.Decoder, into any, field string, read func() error) error {
	return eachElement(d, '{', func() error {
		name, err := d.Token()
		if err != nil {
			return err
		} else if name == field {
			return read()
		}
		var value json.RawMessage
		if err := d.Decode(&value); err != nil {
			return err
		}
		one, _ := json.Marshal(map[string]any{fmt.Sprint(name): value})
		return json.Unmarshal(one, into)
	})
}

func eachElement(d *json.Decoder, opening json.Delim, read func() error) error {
	token, err := d.Token()
	if err == nil && token != opening {
		err = fmt.Errorf("%v stands where %v belongs", token, opening)
	}
	for err == nil && d.More() {
		err = read()
	}
	if err == nil {
		_, err = d.Token()
	}
	return err
}

// Save writes the profile, without the indentation that would treble its size.
func (p Profile) Save(path string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(p); err != nil {
		return err
	}
	return rewrite.File(path, text.Bytes(), 0o666)
}
