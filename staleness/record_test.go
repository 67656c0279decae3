package staleness

import (
	"strings"
	"testing"
)

// Record lets the tests outside the package write records.
var Record = Process.record

const sampleRecord = "pid 7\nstart 99\nboot \"b\"\nnamespace \"n\"\nprogram \"a) (b\"\n"

func TestARecordMayGainFieldsButNotLoseThem(t *testing.T) {
	want := Process{PID: 7, Start: 99, Boot: "b", Namespace: "n", Program: "a) (b"}
	if got := string(want.record()); got != sampleRecord {
		t.Errorf("written as %q", got)
	}
	if got, ok := parseRecord("host \"h\"\n" + sampleRecord + "later\n"); !ok || got != want {
		t.Errorf("read as %+v, %v", got, ok)
	}
	bad := []string{sampleRecord + "\x00"}
	for line := range strings.Lines(sampleRecord) {
		bad = append(bad, strings.Replace(sampleRecord, line, "", 1))
	}
	for _, pid := range []string{"-1", "2147483648", "", "7 "} {
		bad = append(bad, strings.Replace(sampleRecord, "7", pid, 1))
	}
	for _, text := range bad {
		if got, ok := parseRecord(text); ok || got != (Process{}) {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}

func FuzzRecordRoundTrip(f *testing.F) {
	f.Add(uint32(1), uint64(1<<63), "boot", "pid:[1] time:[2]", "x\"\npid 1\n\xff", uint(20))
	f.Fuzz(func(t *testing.T, pid uint32, start uint64, boot, namespace, program string, cut uint) {
		p := Process{PID: int(pid >> 1), Start: start, Boot: boot, Namespace: namespace, Program: program}
		text := string(p.record())
		if got, ok := parseRecord(text); !ok || got != p {
			t.Fatalf("%+v is read as %+v, %v", p, got, ok)
		}
		if got, ok := parseRecord(text[:cut%uint(len(text))]); ok {
			t.Fatalf("a part of %q is read as %+v", text, got)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add(sampleRecord)
	f.Add("\x00\x00")
	f.Fuzz(func(t *testing.T, text string) {
		p, ok := parseRecord(text)
		if again, _ := parseRecord(string(p.record()) + string(heirLine(p.HeirPID, p.HeirStart))); again != p || p.PID < 0 || !ok && p != (Process{}) {
			t.Fatalf("read as %+v, %v, and then as %+v", p, ok, again)
		}
	})
}
