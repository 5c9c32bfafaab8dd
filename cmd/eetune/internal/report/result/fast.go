package result

import "time"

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
