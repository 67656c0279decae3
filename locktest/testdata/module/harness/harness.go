// Package harness is what the packages of this module share: one fixture and one
// resource. Both report to the directory $SCRATCH.
package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/lockdir/lockdir/locktest"
)

type server struct{ Socket string }

var fixture = locktest.Fixture[server]{
	Name: "shop/server",
	SetUp: func(context.Context) (server, error) {
		s := server{filepath.Join(os.Getenv("SCRATCH"), "server-"+strconv.Itoa(os.Getpid()))}
		record("set-up")
		return s, os.Mkdir(s.Socket, 0o700)
	},
	TearDown: func(_ context.Context, s server) error {
		record("tear-down")
		return os.Remove(s.Socket)
	},
}

func record(event string) {
	f, err := os.OpenFile(filepath.Join(os.Getenv("SCRATCH"), "events"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		fmt.Fprintln(f, event)
		err = f.Close()
	}
	if err != nil {
		panic(err)
	}
}

// Main keeps the fixture for all of a package's tests.
func Main(m *testing.M) { os.Exit(fixture.Run(func(server) int { return m.Run() })) }

// meet returns once all three packages have the fixture, so that they overlap
// however slow the machine is.
func meet(t *testing.T) {
	fixture.Use(t)
	if err := os.WriteFile(filepath.Join(os.Getenv("SCRATCH"), t.Name()+".here"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for {
		if here, _ := filepath.Glob(filepath.Join(os.Getenv("SCRATCH"), "*.here")); len(here) == 3 {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Work uses the resource from parallel tests.
func Work(t *testing.T) {
	meet(t)
	for i := range 5 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			s := fixture.Use(t)
			locktest.Slot(t, "shop/ports", 4)
			locktest.Lock(t, "shop/db")
			record("enter")
			defer record("leave")
			time.Sleep(2 * time.Millisecond) // long enough for an overlap to show
			if _, err := os.Stat(s.Socket); err != nil {
				t.Error(err)
			}
		})
	}
}
