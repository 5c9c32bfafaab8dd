package inventory

import "context"

// A Survey is what can be told of playbooks before they are run.
type Survey struct {
	FactUse
	// ReadLater is the part of Read that a play after the first may read.
	ReadLater map[string]string `json:"read_later"`
	// Names gives, for each variable that is read by its own name, one place that reads it.
	Names map[string]string `json:"names"`
	// Prompts are the places that would wait for the user.
	Prompts []Prompt `json:"prompts"`
	// IgnoresCheckMode lists the places whose check_mode has them act under --check too.
	IgnoresCheckMode []string `json:"acting"`
	// OfAllHosts lists what makes one host's tasks depend on which others are in the run.
	OfAllHosts []string `json:"of_all_hosts"`
	// PlayHosts has each play's hosts, as far as they are known beforehand.
	PlayHosts [][]string `json:"play_hosts"`
	Tasks     int        `json:"tasks"`
	// Memory is the controller's, and ProcessMemory what Ansible takes with this inventory, in bytes.
	Memory        int64 `json:"memory"`
	ProcessMemory int64 `json:"process_memory"`
}

// A Prompt is a vars_prompt that -e does not answer or, without a Variable, a pause that waits for a key.
type Prompt struct{ Where, Variable string }

// Survey has Ansible load the playbooks, as FactUse does.
func (s Source) Survey(ctx context.Context) (*Survey, error) {
	q, err := s.question(request{Survey: true}, "--module-name=ansible.builtin.debug", "--", "all,localhost")
	if err != nil {
		return nil, err
	}
	survey := new(Survey)
	return survey, s.Ansible.Ask(ctx, q, survey)
}
