// Package typed reads the names that people type into scripts, crontabs and unit
// files. A name that arrives differently from how it was meant would be a second
// lock, and nothing would show it, so the usual accidents are refused.
package typed

import (
	"errors"
	"strings"
	"unicode"
)

// CheckVisible fails if name has characters that its author probably cannot see.
// The error is a predicate, to follow the name in a sentence.
func CheckVisible(name string) error {
	switch {
	case strings.Contains(name, "\r"):
		return errors.New("has a carriage return in it, as from a file with CRLF line endings")
	case name != strings.TrimFunc(name, invisible):
		return errors.New("starts or ends with a space or an invisible character")
	}
	return nil
}

func invisible(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf) }
