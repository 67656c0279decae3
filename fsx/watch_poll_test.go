//go:build !(linux || darwin || windows) || lockdir_portable

package fsx_test

import (
	"io/fs"
	"testing"

	"github.com/lockdir/lockdir/fsx"
)

func TestWithoutEventsWatchTellsTheCallerToPoll(t *testing.T) {
	d := newDir(t)
	var w fsx.Watcher
	if _, err := w.Watch(d.Path(), nil); err == nil || fsx.IsGone(err) {
		t.Errorf("got %v", err)
	}
	_, err := w.Watch(d.Join("missing"), nil)
	failsWith(t, fs.ErrNotExist, err)
	must(t, w.Close())
}
