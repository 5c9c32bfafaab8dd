package result

import (
	"slices"
	"time"
)

// FastUse is what went without the fast connection, or without a speed-up, in one run.
type FastUse struct {
	Fallbacks []Fallback `json:"fallbacks"`
	Off       []PartOff  `json:"off,omitempty"`
	// Spared counts, for each speed-up, the times that it has spared Ansible some work.
	Spared map[string]int `json:"spared,omitempty"`
	// Loaded says that Ansible loaded eetune at all, and Used that a task ran over the fast connection.
	Loaded bool `json:"loaded"`
	Used   bool `json:"used"`
}

// A PartOff is a speed-up, or the fast connection, that was off for a whole run.
type PartOff struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// ByChoice is false of a part that does not fit the installed Ansible.
	ByChoice bool `json:"by_choice"`
}

// A SpeedUp says what one of those on the controller did in a run.
type SpeedUp struct {
	Name string `json:"name"`
	// Spared counts the times that it spared Ansible some work, and Off says why it was off.
	Spared int    `json:"spared,omitempty"`
	Off    string `json:"off,omitempty"`
}

// SpeedUps lists them all, or none if Ansible never loaded them.
func (u FastUse) SpeedUps() (all []SpeedUp) {
	if !u.Loaded {
		return nil
	}
	for _, name := range []string{"forks", "templates", "plugins", "variables", "waiting", "payloads"} {
		speedUp := SpeedUp{Name: name, Spared: u.Spared[name]}
		if i := slices.IndexFunc(u.Off, func(part PartOff) bool { return part.Name == name }); i >= 0 {
			speedUp.Off = u.Off[i].Reason
		}
		all = append(all, speedUp)
	}
	return all
}

// HasNews reports whether anything went otherwise than the user would expect.
func (u FastUse) HasNews() bool {
	return !u.Loaded || len(u.Fallbacks) > 0 || slices.ContainsFunc(u.Off, func(p PartOff) bool { return !p.ByChoice })
}

// A Fallback is one reason why tasks went without the fast connection.
type Fallback struct {
	Reason string   `json:"reason"`
	Tasks  int      `json:"tasks"`
	Hosts  []string `json:"hosts"`
}

// Lingering describes the logins that are kept between the runs in one folder.
type Lingering struct {
	Folder string   `json:"folder"`
	Hosts  []string `json:"hosts"`
	// Until is when they end, unless a run comes. It is zero while one is under way.
	Until time.Time `json:"until,omitzero"`
}
