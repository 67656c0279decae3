package locktest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/locktest"
)

func ExampleLock() {
	defer useTemporaryLockDir()()

	run("TestReport", func(t testing.TB) {
		// Tests that only read can run side by side.
		lease := locktest.Lock(t, "myapp/db", lockdir.Shared())
		fmt.Println(t.Name(), "holds", lease.Key(), lease.Mode())
	})
	run("TestMigrate", func(t testing.TB) {
		lease := locktest.Lock(t, "myapp/db")
		fmt.Println(t.Name(), "holds", lease.Key(), lease.Mode())
	})
	// Output:
	// TestReport holds myapp/db shared
	// TestMigrate holds myapp/db exclusive
}

func ExampleSlot() {
	defer useTemporaryLockDir()()

	run("TestServer", func(t testing.TB) {
		fmt.Println("port", 8000+locktest.Slot(t, "myapp/ports", 4))
		run("TestServer/replica", func(t testing.TB) {
			fmt.Println("port", 8000+locktest.Slot(t, "myapp/ports", 4))
		})
	})
	// Output:
	// port 8000
	// port 8001
}

func ExampleFixture() {
	defer useTemporaryLockDir()()

	// Declare it in a package that all the tests import.
	workspace := locktest.Fixture[string]{
		Name: "myapp/workspace",
		SetUp: func(context.Context) (string, error) {
			fmt.Println("set up")
			return os.MkdirTemp("", "workspace")
		},
		TearDown: func(_ context.Context, dir string) error {
			fmt.Println("torn down")
			return os.Remove(dir)
		},
	}

	// In TestMain: os.Exit(workspace.Run(func(string) int { return m.Run() }))
	workspace.Run(func(dir string) int {
		for _, name := range []string{"TestBuild", "TestDeploy"} {
			run(name, func(t testing.TB) { fmt.Println(name, "has the same:", workspace.Use(t) == dir) })
		}
		return 0
	})
	// Output:
	// set up
	// TestBuild has the same: true
	// TestDeploy has the same: true
	// torn down
}

// run stands in for go test, as an example has no *testing.T.
func run(name string, test func(testing.TB)) { fmt.Print(runSpy(name, test).errors) }

func useTemporaryLockDir() (undo func()) {
	dir, err := os.MkdirTemp("", "locks")
	if err != nil {
		log.Fatal(err)
	}
	old := os.Getenv("LOCKDIR")
	_ = os.Setenv("LOCKDIR", dir) // fails only for an invalid name
	return func() {
		_ = os.Setenv("LOCKDIR", old)
		_ = os.RemoveAll(dir)
	}
}
