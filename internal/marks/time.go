package marks

import "sync/atomic"

func (m Mark) timeIndex() int { return firstTime + 2*int(m.slot%times) }

// SetTime keeps a time for the lock file, until another file's overwrites it. No grant
// rests on it. The second word ties it to the file, and shows a write that is half done.
func (t *Table) SetTime(m Mark, nanos int64) {
	if t != nil {
		t.access(m.timeIndex(), func(word *atomic.Uint64) {
			word.Store(uint64(nanos))
			t.words[m.timeIndex()+1].Store(uint64(nanos) ^ m.value)
		})
	}
}

// Time returns what SetTime kept, or zero.
func (t *Table) Time(m Mark) int64 {
	nanos, _ := t.peek(m.at, m.timeIndex())
	check, _ := t.peek(m.at, m.timeIndex()+1)
	if !m.is(nanos ^ check) {
		return 0
	}
	return int64(nanos)
}
