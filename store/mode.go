package store

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Mode is a way to hold a key. Modes are comparable, and the zero value is
// [Exclusive].
type Mode struct {
	kind  kind
	slots int32
}

type kind uint8

const (
	exclusive kind = iota
	shared
	upgradable
	slotted
	upgrade
)

var kindNames = [...]string{"exclusive", "shared", "upgradable", "slots", "upgrade"}

// The modes without a parameter.
var (
	// Exclusive admits nobody else.
	Exclusive = Mode{kind: exclusive}
	// Shared admits other readers and one Upgradable holder.
	Shared = Mode{kind: shared}
	// Upgradable is Shared, but admits no second of its kind.
	Upgradable = Mode{kind: upgradable}
	// Upgrade is what the Upgradable holder asks for to be alone.
	Upgrade = Mode{kind: upgrade}
)

// Slots is a mode that up to n requests hold together, and that admits no other
// mode. Where requests give different n, the smallest counts.
func Slots(n int) Mode {
	return Mode{kind: slotted, slots: int32(min(max(n, math.MinInt32), math.MaxInt32))} // more could never hold
}

// Slots returns the n of a [Slots] mode, and 0 for any other.
func (m Mode) Slots() int { return int(m.slots) }

// Writes reports whether m is [Exclusive] or [Upgrade], the modes of a writer.
func (m Mode) Writes() bool { return m == Exclusive || m == Upgrade }

// String returns "exclusive", "shared", "upgradable", "upgrade", or "slots-N".
func (m Mode) String() string {
	if m.kind == slotted {
		return "slots-" + strconv.Itoa(m.Slots())
	}
	return kindNames[m.kind]
}

// MarshalText returns what String does.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText undoes MarshalText.
func (m *Mode) UnmarshalText(text []byte) error {
	parsed, ok := ParseMode(string(text))
	if !ok {
		return fmt.Errorf("unknown lock mode %q", text)
	}
	*m = parsed
	return nil
}

// ParseMode undoes [Mode.String]. For any other text it returns false and
// [Exclusive], the safe reading of a mode that a later version wrote.
func ParseMode(text string) (Mode, bool) {
	if count, ok := strings.CutPrefix(text, "slots-"); ok {
		if n, err := strconv.ParseInt(count, 10, 32); err == nil && n > 0 {
			return Slots(int(n)), true
		}
	} else if i := slices.Index(kindNames[:], text); i >= 0 && kind(i) != slotted {
		return Mode{kind: kind(i)}, true
	}
	return Exclusive, false
}

// WaitsFor reports whether a request in mode m can be kept waiting by one in
// mode other that holds the key or is ahead in the queue.
func (m Mode) WaitsFor(other Mode) bool {
	switch m.kind {
	case shared:
		return other.kind != shared && other.kind != upgradable
	case upgradable:
		return other.kind != shared
	case upgrade:
		return other.kind != upgradable // its own, or a claim that will see its own
	default:
		return true
	}
}

// Blockers is the conflict rule. Given the requests ahead of one in mode m
// (holders first, then earlier waiters in order), it returns nil if that request
// can be granted. Otherwise it returns some that are enough to block it, as near
// the end as possible: until one of those leaves, there is no need to look again.
//
// Only holders are ahead of an [Upgrade].
func Blockers[T any](m Mode, ahead []T, modeOf func(T) Mode) []T {
	limit, strictest := m.slots, -1
	for i := len(ahead) - 1; i >= 0; i-- {
		switch other := modeOf(ahead[i]); {
		case m.kind == slotted && other.kind == slotted:
			if other.slots < limit {
				limit, strictest = other.slots, i
			}
		case m.WaitsFor(other):
			return ahead[i : i+1 : i+1]
		}
	}
	first := len(ahead) - int(max(limit, 0))
	switch {
	case m.kind != slotted || first < 0:
		return nil
	case 0 <= strictest && strictest < first:
		return append([]T{ahead[strictest]}, ahead[first:]...)
	}
	return slices.Clip(ahead[first:])
}
