// Package errs tells a harmless error from one that has more to say.
package errs

import "errors"

// Only reports whether err says nothing but target, or is nil. Unlike [errors.Is],
// it is false if target is joined with another error, which must not be dropped with it.
func Only(err, target error) bool {
	switch wrapper := err.(type) { //nolint:errorlint // it walks the tree itself
	case nil:
		return true
	case interface{ Unwrap() []error }:
		for _, part := range wrapper.Unwrap() {
			if !Only(part, target) {
				return false
			}
		}
		return true
	case interface{ Unwrap() error }:
		if inner := wrapper.Unwrap(); inner != nil {
			return Only(inner, target)
		}
	}
	return errors.Is(err, target)
}

// Unless returns err, unless it says nothing but harmless.
func Unless(harmless, err error) error {
	if Only(err, harmless) {
		return nil
	}
	return err
}

// Join is [errors.Join], but leaves a single error as it is.
func Join(all ...error) error {
	var only error
	for _, err := range all {
		switch {
		case err == nil:
		case only == nil:
			only = err
		default:
			return errors.Join(all...)
		}
	}
	return only
}
