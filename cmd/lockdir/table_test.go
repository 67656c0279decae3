package main

import (
	"testing"
	"time"

	"github.com/lockdir/lockdir"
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
