package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lockdir/lockdir"
)

type keyJSON struct {
	Key      string          `json:"key"`
	KeyBytes []byte          `json:"key_base64,omitempty"`
	Holders  []lockdir.Party `json:"holders"`
	Waiters  []lockdir.Party `json:"waiters"`
}

// json returns s as one line.
func (s snapshot) json() string {
	keys := make([]keyJSON, len(s))
	for i, k := range s {
		// The arrays are never null.
		keys[i] = keyJSON{Key: k.key, Holders: append([]lockdir.Party{}, k.Holders...), Waiters: append([]lockdir.Party{}, k.Waiters...)}
		if !utf8.ValidString(k.key) {
			keys[i].KeyBytes = []byte(k.key) // A JSON string cannot hold it.
		}
	}
	text, _ := json.Marshal(keys) // these types cannot fail
	// The encoder leaves in some characters that a terminal acts on.
	var b strings.Builder
	for _, r := range string(text) {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String() + "\n"
}
