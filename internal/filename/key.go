package filename

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
)

const (
	maxName    = 128
	hashMark   = '+' // never part of a spelled name
	hashDigits = 2 * sha256.Size
	hashPrefix = maxName - 1 - hashDigits
)

// EncodeKey turns any non-empty key into a file name of at most 128 bytes.
// Different keys get different names, also where case or Unicode form is
// ignored, and no name is hidden, special or a Windows device.
//
// Lower-case letters, digits, '-', '_' and inner dots stand for themselves, and
// other bytes are written %xx. If that is too long, the name is its start, '+'
// and the key's SHA-256, and spelled is false: [DecodeKey] cannot undo it.
func EncodeKey(key string) (name string, spelled bool) {
	var buf [maxName + 3]byte
	out := buf[:0]
	for i := 0; i < len(key) && len(out) <= maxName; i++ {
		c := key[i]
		plain := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' ||
			c == '.' && 0 < i && i < len(key)-1
		if plain && (i > 0 || !isDevice(key)) {
			out = append(out, c)
		} else {
			out = hex.AppendEncode(append(out, '%'), []byte{c})
		}
	}
	switch {
	case len(out) > maxName:
		sum := sha256.Sum256([]byte(key))
		return string(hex.AppendEncode(append(out[:hashPrefix], hashMark), sum[:])), false
	case len(out) == len(key):
		return key, true
	}
	return string(out), true
}

// isDevice reports whether Windows reserves name, as it does with any extension.
func isDevice(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	switch len(stem) {
	case 3:
		return stem == "con" || stem == "prn" || stem == "aux" || stem == "nul"
	case 4:
		return (stem[:3] == "com" || stem[:3] == "lpt") && '0' <= stem[3] && stem[3] <= '9'
	}
	return false
}

// DecodeKey returns the key that name spells, if it spells one.
func DecodeKey(name string) (key string, ok bool) {
	key, err := url.PathUnescape(name)
	if err != nil || key == "" {
		return "", false
	}
	if again, spelled := EncodeKey(key); !spelled || again != name {
		return "", false
	}
	return key, true
}

// IsKey reports whether name has the form that [EncodeKey] returns.
func IsKey(name string) bool {
	_, spelled := DecodeKey(name)
	return spelled || len(name) == maxName && name[hashPrefix] == hashMark
}
