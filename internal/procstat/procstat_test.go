package procstat

import (
	"fmt"
	"testing"
)

func statLine(name, state string, threads int, start uint64) string {
	return fmt.Sprintf("41 (%s) %s 1 41 41 0 -1 4194304 90 0 0 0 3 2 0 0 20 0 %d 0 %d 5763072 220 18446744073709551615\n",
		name, state, threads, start)
}

func TestOnlyAZombieWithNoOtherThreadHasEnded(t *testing.T) {
	for _, c := range []struct {
		state   string
		threads int
		ended   bool
	}{{"R", 1, false}, {"D", 1, false}, {"T", 1, false}, {"t", 1, false}, {"Z", 2, false}, {"Z", 10, false}, {"Z", 1, true}, {"X", 0, true}} {
		if got, ok := parse(statLine("a", c.state, c.threads, 777)); got != (Stat{1, 777, c.ended}) || !ok {
			t.Errorf("%+v is read as %+v, %v", c, got, ok)
		}
	}
	if _, ok := parse(statLine("a", "S", 1, 777)[:40]); ok {
		t.Error("a short line is accepted")
	}
}

func FuzzStat(f *testing.F) {
	f.Add("a) Z (b", uint64(1))
	f.Add(statLine("\n", "Z", 1, 5), uint64(1<<63))
	f.Fuzz(func(t *testing.T, name string, want uint64) {
		parse(name) // any text at all
		if got, ok := parse(statLine(name, "S", 1, want)); got != (Stat{1, want, false}) || !ok {
			t.Fatalf("the name changes the reading to %+v, %v", got, ok)
		}
	})
}
