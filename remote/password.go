package remote

import (
	"errors"

	"github.com/eetune/eetune/remote/internal/secret"
)

// A Password is tried on one host at a time until one accepts it, and after two
// rejections is sent nowhere. It prints and marshals as a mask.
type Password = secret.Password

// ErrPasswordRejected is part of the error of a login or become that refused its Password.
var ErrPasswordRejected = secret.ErrRejected

// ErrPasswordUnanswered is part of the error of a become that was cut short after it had sent its Password.
// That try may have counted against the account.
var ErrPasswordUnanswered = errors.New("there was no answer to the password")

// NewPassword returns nil for an empty text. Call it once for each distinct
// text, and share the value among all hosts: it keeps the count of rejections.
func NewPassword(text string) *Password { return secret.New(text) }
