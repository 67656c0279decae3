// Package filename makes and recognizes the names of keys, owner records and
// temporary files. They are part of the format on disk.
package filename

import (
	"crypto/rand"
	"strings"
)

// TempPrefix begins the name of an entry that is still being made.
const TempPrefix = ".lockdir-temp-"

const ownerLength = 26 // 128 random bits in base 32

// NewTemp returns a temporary name that nobody has used.
func NewTemp() string { return TempPrefix + strings.ToLower(rand.Text()) }

// NewOwner returns a name for an owner record that nobody has used.
func NewOwner() string { return strings.ToLower(rand.Text()[:ownerLength]) }

// IsOwner reports whether name has the form that [NewOwner] returns.
func IsOwner(name string) bool {
	for _, c := range []byte(name) {
		if (c < 'a' || c > 'z') && (c < '2' || c > '7') {
			return false
		}
	}
	return len(name) == ownerLength
}
