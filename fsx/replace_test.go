package fsx_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lockdir/lockdir/fsx"
)

func TestReplaceGivesAllOfTheNewContentOrKeepsTheOld(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "state")
	for _, text := range []string{"first", "second"} {
		if err := fsx.Replace(path, strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
	}
	if err := fsx.Replace(path, iotest.ErrReader(errors.New("cut off"))); err == nil {
		t.Error("a failed read was not reported")
	}
	text, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(text) != "second" || len(entries) != 1 {
		t.Errorf("the file holds %q, and the directory %v", text, entries)
	}
}
