package main

import (
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/progress"
)

func TestTableLinesUpOnATerminal(t *testing.T) {
	since := time.Now().Add(time.Hour) // a clock that was set back
	got := snapshot{
		{"日本語", lockdir.Status{
			Holders: []lockdir.Party{{PID: 7, Program: "lockdir", Label: "-", Since: since, Orphaned: true}},
			Waiters: []lockdir.Party{{PID: 1, Program: "a\rb", Since: since, Foreign: true}, {Since: since}},
		}},
		{key: "e\u0301"},
		{key: "k "},
	}.table()
	want := `KEY     STATE          MODE       PID                  PROGRAM  AGE  LABEL
日本語  held by child  exclusive  7 (exited)           lockdir  0s   "-"
日本語  waiting #1     exclusive  1 (other namespace)  "a\rb"   0s   -
日本語  waiting #2     exclusive  ?                    -        0s   -
` + "e\u0301" + `       free
"k "    free
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestClippingCountsColumns(t *testing.T) {
	for text, want := range map[string]string{"abcdef": "abcdef", "abcdefg": "abc...", "日本語だ": "日..."} {
		if got := clip(text, 6); got != want {
			t.Errorf("clip(%q, 6) = %q, want %q", text, got, want)
		}
	}
}

func TestFittingCountsWrappedRows(t *testing.T) {
	const table = "head\n0123456789ab\nb\nc\n"
	for height, want := range map[int]string{6: table, 5: "head\n0123456789ab\n... 2 more\n", 4: "head\n... 3 more\n"} {
		if got := fit(table, 10, height); got != want {
			t.Errorf("in %d lines: got %q, want %q", height, got, want)
		}
	}
}

func TestLiveLineNamesTheHolderIn80Columns(t *testing.T) {
	since, long := time.Now().Add(time.Hour), "nightly-backup-of-the-whole-database"
	for want, s := range map[string]progress.Standing{
		`lockdir: #2 for "db" (0s), held by psql, pid 4211, 0s +1`:                     {Key: "db", Place: 2, Holders: []lockdir.Party{{PID: 4211, Program: "psql", Since: since}, {}}},
		`lockdir: #1 for "nightly-bac... (0s), held by nightly-ba..., pid 4194304, 0s`: {Key: long, Place: 1, Holders: []lockdir.Party{{PID: 4194304, Label: long, Since: since}}},
	} {
		if got := liveLine(&s, since, 80-margin); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
