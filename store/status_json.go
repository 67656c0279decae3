package store

import (
	"encoding/json"
	"log/slog"
	"time"
	"unicode/utf8"
)

// partyJSON is a party as "lockdir status --json" prints it. A JSON string cannot hold
// text that is not UTF-8, so such text is given a second time, as bytes.
type partyJSON struct {
	PID          int       `json:"pid"`
	Program      string    `json:"program"`
	ProgramBytes []byte    `json:"program_base64,omitempty"`
	Label        string    `json:"label"`
	LabelBytes   []byte    `json:"label_base64,omitempty"`
	Mode         Mode      `json:"mode"`
	Since        time.Time `json:"since"`
	Granted      time.Time `json:"granted,omitzero"`
	Rank         int       `json:"rank,omitempty"`
	Orphaned     bool      `json:"orphaned"`
	ChildPID     int       `json:"child_pid,omitempty"`
	Foreign      bool      `json:"foreign"`
}

// MarshalJSON gives the form that "lockdir status --json" prints.
func (p Party) MarshalJSON() ([]byte, error) {
	j := partyJSON{
		PID: p.PID, Program: p.Program, Label: p.Label, Mode: p.Mode, Since: p.Since.UTC(), Granted: p.Granted.UTC(),
		Rank: p.Rank, Orphaned: p.Orphaned, ChildPID: p.ChildPID, Foreign: p.Foreign,
	}
	if !utf8.ValidString(p.Program) {
		j.ProgramBytes = []byte(p.Program)
	}
	if !utf8.ValidString(p.Label) {
		j.LabelBytes = []byte(p.Label)
	}
	return json.Marshal(j)
}

// UnmarshalJSON undoes MarshalJSON.
func (p *Party) UnmarshalJSON(text []byte) error {
	var j partyJSON
	if err := json.Unmarshal(text, &j); err != nil {
		return err
	}
	*p = Party{
		PID: j.PID, Program: j.Program, Label: j.Label, Mode: j.Mode, Since: j.Since.Local(),
		Rank: j.Rank, Orphaned: j.Orphaned, ChildPID: j.ChildPID, Foreign: j.Foreign,
	}
	if !j.Granted.IsZero() {
		p.Granted = j.Granted.Local()
	}
	if j.ProgramBytes != nil {
		p.Program = string(j.ProgramBytes)
	}
	if j.LabelBytes != nil {
		p.Label = string(j.LabelBytes)
	}
	return nil
}

// MarshalJSON gives the arrays "holders" and "waiters", which are never null.
func (s Status) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Holders []Party `json:"holders"`
		Waiters []Party `json:"waiters"`
	}{append([]Party{}, s.Holders...), append([]Party{}, s.Waiters...)})
}

// LogValue implements [slog.LogValuer]. It leaves out the fields that say nothing.
func (p Party) LogValue() slog.Value {
	attrs := []slog.Attr{slog.Int("pid", p.PID), slog.String("program", p.Program), slog.String("mode", p.Mode.String())}
	if p.Label != "" {
		attrs = append(attrs, slog.String("label", p.Label))
	}
	attrs = append(attrs, slog.Time("since", p.Since))
	if !p.Granted.IsZero() {
		attrs = append(attrs, slog.Time("granted", p.Granted))
	}
	if p.Foreign {
		attrs = append(attrs, slog.Bool("foreign", true))
	}
	if p.Orphaned {
		attrs = append(attrs, slog.Bool("orphaned", true), slog.Int("child_pid", p.ChildPID))
	}
	return slog.GroupValue(attrs...)
}

// LogValue implements [slog.LogValuer]. It counts the parties, and names the first holder.
func (s Status) LogValue() slog.Value {
	attrs := []slog.Attr{slog.Int("holders", len(s.Holders)), slog.Int("waiters", len(s.Waiters))}
	if len(s.Holders) > 0 {
		attrs = append(attrs, slog.Any("holder", s.Holders[0]))
	}
	return slog.GroupValue(attrs...)
}
