package inventory

import "context"

// FactUse is what playbooks do with facts.
type FactUse struct {
	// Read gives, for each name that may be a fact's, one place that reads it.
	Read map[string]string `json:"read"`
	// Variables lists the names that look like a fact's, and are variables.
	Variables []string `json:"variables"`
	// Unknown lists the places that may read any fact, each with the reason.
	Unknown []string `json:"unknown"`
}

// FactUse has Ansible load the playbooks and every source of variables, and Jinja parse their templates.
func (s Source) FactUse(ctx context.Context) (*FactUse, error) {
	q, err := s.question(request{FactUse: true}, "--module-name=ansible.builtin.debug", "--", "all,localhost")
	if err != nil {
		return nil, err
	}
	use := new(FactUse)
	return use, s.Ansible.Ask(ctx, q, use)
}
