package main

import (
	"strings"
	"testing"
	"time"
)

func TestTimesAreSecondsOrDurations(t *testing.T) {
	for flag, want := range map[string]time.Duration{
		"-w 0": 0, "-w .5": 500 * time.Millisecond, "-w10": 10 * time.Second,
		"--wait 2m": 2 * time.Minute, "--timeout=1h30m": 90 * time.Minute,
	} {
		j, err := readWords(strings.Fields(flag + " k cmd")...)
		must(t, err)
		if time.Duration(j.limit) != want {
			t.Errorf("%s: got %s, want %s", flag, &j.limit, want)
		}
	}
	j, err := readWords("-w", "1e30", "k", "cmd")
	must(t, err)
	if time.Duration(j.limit) < 1e5*time.Hour {
		t.Errorf("a huge time became %s", &j.limit)
	}
}

func TestDefaultLabelHasNoArguments(t *testing.T) {
	for command, want := range map[string]string{"/usr/bin/rsync": "rsync", "curl -u me:pass/word": "curl", "TOKEN=hunter2": "TOKEN"} {
		if got := commandName(command); got != want {
			t.Errorf("%q is labelled %q, want %q", command, got, want)
		}
	}
}
