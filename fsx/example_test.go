package fsx_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"sync"
	"time"

	"github.com/lockdir/lockdir/fsx"
)

func ExampleDir_Publish() {
	dir, remove := temporaryDir()
	defer remove()

	// The first creator wins, and nobody sees its file half written.
	for _, content := range []string{"first", "second"} {
		f, err := dir.Publish("id", []byte(content), fsx.Sync)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		check(err)
		check(f.Close())
	}
	content, err := dir.ReadFile("id", 100)
	fmt.Println(string(content), err)
	// Output: first <nil>
}

func ExampleWatcher() {
	dir, remove := temporaryDir()
	defer remove()
	check(dir.Create("busy", nil))
	var worker sync.WaitGroup
	defer worker.Wait()
	worker.Go(func() { check(dir.Remove("busy")) })

	var watcher fsx.Watcher
	defer func() { check(watcher.Close()) }()
	changed := make(chan struct{}, 1)
	if stop, err := watcher.Watch(dir.Join("busy"), changed); err == nil {
		defer stop()
	}
	// Events only shorten the wait: look after the watch is set, and now and then.
	for {
		if _, err := dir.Stat("busy"); fsx.IsGone(err) {
			break
		}
		select {
		case <-changed:
		case <-time.After(100 * time.Millisecond):
		}
	}
	fmt.Println("gone")
	// Output: gone
}

func temporaryDir() (dir *fsx.Dir, remove func()) {
	path, err := os.MkdirTemp("", "example")
	check(err)
	dir, err = fsx.OpenDir(path)
	check(err)
	return dir, func() { check(errors.Join(dir.Close(), os.RemoveAll(path))) }
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
