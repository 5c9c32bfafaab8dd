package remote

import "time"

// SetSilence shortens the time for which a background shell waits to hear from the controller.
func (s *Session) SetSilence(d time.Duration) { s.silence = d }
