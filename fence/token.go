// Package fence gives out fencing tokens, and checks them where they count.
//
// A holder can stall, lose its lock, and wake up to write as if nothing had
// happened. Every grant therefore carries a [Token] that is higher than those
// before it, drawn from a [Counter]. A resource that remembers the highest token
// it has seen, as a [Guard] does, can refuse the stale holder.
//
// The package does not depend on the rest of lockdir's locking and can be used
// alone.
package fence

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
)

// Token orders grants: a later one has a higher token. Zero is lower than any
// token given out. It is a number in JSON and an integer in SQL.
type Token uint64

// MaxToken is the highest token. Up to it, every integer survives a trip
// through a float64, and so through any JSON reader.
const MaxToken Token = 1<<53 - 1

// ParseToken reads a token in decimal, and ignores space around it.
func ParseToken(text string) (Token, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil || Token(n) > MaxToken {
		return 0, fmt.Errorf("fence: %.40q is not a token: want a whole number from 0 to %d", text, MaxToken)
	}
	return Token(n), nil
}

// String returns t in decimal.
func (t Token) String() string { return strconv.FormatUint(uint64(t), 10) }

// Compare returns -1, 0 or +1 as t is older than, equal to or newer than u.
func (t Token) Compare(u Token) int { return cmp.Compare(t, u) }

// UnmarshalText reads a token as [ParseToken] does.
func (t *Token) UnmarshalText(text []byte) error {
	parsed, err := ParseToken(string(text))
	if err == nil {
		*t = parsed
	}
	return err
}

// UnmarshalJSON reads a number, or a string that holds one, as a shell script
// tends to send it.
func (t *Token) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if text, err := strconv.Unquote(string(data)); err == nil {
		data = []byte(text)
	}
	return t.UnmarshalText(data)
}

// Value implements [driver.Valuer].
func (t Token) Value() (driver.Value, error) {
	if t > MaxToken {
		return nil, fmt.Errorf("fence: %d is not a token: the highest is %d", t, MaxToken)
	}
	return int64(t), nil
}

// Scan implements [database/sql.Scanner]. NULL is the zero token.
func (t *Token) Scan(src any) error {
	switch src := src.(type) {
	case nil:
		*t = 0
		return nil
	case []byte:
		return t.UnmarshalText(src)
	case float64:
		return t.UnmarshalText(strconv.AppendFloat(nil, src, 'f', -1, 64))
	default:
		return t.UnmarshalText(fmt.Append(nil, src))
	}
}
