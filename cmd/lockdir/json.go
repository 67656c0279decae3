package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lockdir/lockdir"
)

type keyJSON struct {
	Key      string      `json:"key"`
	KeyBytes []byte      `json:"key_base64,omitempty"`
	Holders  []partyJSON `json:"holders"`
	Waiters  []partyJSON `json:"waiters"`
}

type partyJSON struct {
	PID          int    `json:"pid"`
	Program      string `json:"program"`
	ProgramBytes []byte `json:"program_base64,omitempty"`
	Label        string `json:"label"`
	LabelBytes   []byte `json:"label_base64,omitempty"`
	Mode         string `json:"mode"`
	Since        string `json:"since"`
	Orphaned     bool   `json:"orphaned"`
	ChildPID     int    `json:"child_pid,omitempty"`
	Foreign      bool   `json:"foreign"`
}

// json returns s as one line.
func (s snapshot) json() string {
	keys := make([]keyJSON, len(s))
	for i, k := range s {
		keys[i] = keyJSON{k.key, exactBytes(k.key), partiesJSON(k.Holders), partiesJSON(k.Waiters)}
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

func partiesJSON(parties []lockdir.Party) []partyJSON {
	out := make([]partyJSON, len(parties))
	for i, p := range parties {
		out[i] = partyJSON{
			PID: p.PID, Program: p.Program, ProgramBytes: exactBytes(p.Program), Label: p.Label, LabelBytes: exactBytes(p.Label),
			Mode: p.Mode.String(), Since: p.Since.UTC().Format(time.RFC3339Nano), Orphaned: p.Orphaned, Foreign: p.Foreign,
			ChildPID: p.ChildPID,
		}
	}
	return out
}

// exactBytes returns text if a JSON string cannot hold it, and otherwise nil.
func exactBytes(text string) []byte {
	if utf8.ValidString(text) {
		return nil
	}
	return []byte(text)
}
