//go:build unix

package recipes_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestMain(m *testing.M) { leak.Main(m) }

// kitchen is one test's directory, and its way to run the recipe it is named for.
type kitchen struct {
	*testing.T
	program, dir string
}

func TestRecipes(t *testing.T) {
	tests := map[string]func(kitchen){
		"last-item":       lastItemIsSoldOnce,
		"instances":       instancesSendEachMessageOnce,
		"pool":            poolKeepsToItsSlots,
		"goroutines":      goroutinesLoseNoVisit,
		"crashed-holder":  successorResumesAfterACrash,
		"leader":          jobMovesToTheNextLeader,
		"own-store":       ownStoreServesALocker,
		"skip-if-running": oneRunWinsAndTheRestSkip,
		"compute-once":    tableIsBuiltOnceDespiteACrash,
		"cache":           writerWaitsForReadersAndPreparesOnce,
		"from-flock":      oldAndNewCopiesLoseNoIncrement,
		"package-cache":   packageCacheIsRepairedAfterAKilledCleanUp,
		"daemon":          secondDaemonPrintsTheAddressOfTheFirst,
		"transfer":        transfersNeitherDeadlockNorOverdraw,
	}
	bin := build(t)
	index := read(t, "../docs/recipes.md")
	sources, err := filepath.Glob("*/*.go")
	must(t, err)
	for _, source := range sources {
		read(t, source) // so that go test sees a change, and does not use its cache
		name := filepath.Dir(source)
		if !strings.Contains(index, "(../recipes/"+name+"/") {
			t.Errorf("docs/recipes.md has no link to %s", name)
		}
		if _, err := os.Stat(filepath.Join(name, "go.mod")); err != nil && tests[name] == nil {
			t.Errorf("%s has no test", name)
		}
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(kitchen{t, filepath.Join(bin, name), t.TempDir()})
		})
	}
}

// build builds every recipe of this module, with this test's tags.
func build(t *testing.T) (bin string) {
	bin = t.TempDir()
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-tags" {
				args = append(args, "-tags="+setting.Value)
			}
		}
	}
	if out, err := exec.Command("go", append(args, "./...")...).CombinedOutput(); err != nil {
		t.Fatalf("building the recipes: %v\n%s", err, out)
	}
	return bin
}

func (k kitchen) start(args ...string) *testproc.Dialogue {
	k.Helper()
	return testproc.Talk(k, exec.Command(k.program, args...))
}

func (k kitchen) path(name string) string { return filepath.Join(k.dir, name) }

func (k kitchen) write(name, text string) {
	k.Helper()
	must(k, os.MkdirAll(filepath.Dir(k.path(name)), 0o777))
	must(k, os.WriteFile(k.path(name), []byte(text), 0o666))
}

func (k kitchen) equal(what string, got, want any) {
	k.Helper()
	if got != want {
		k.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// open returns a Locker on the recipe's lock directory, so that the test can get in
// its way and line its processes up.
func (k kitchen) open(name string) *lockdir.Locker {
	k.Helper()
	locks, err := lockdir.Open(k.path(name))
	must(k, err)
	k.Cleanup(func() { must(k, locks.Close()) })
	return locks
}

func (k kitchen) hold(locks *lockdir.Locker, key string, opts ...lockdir.Option) (release func()) {
	k.Helper()
	lease, err := locks.Acquire(k.Context(), key, opts...)
	must(k, err)
	release = func() { must(k, lease.Release()) }
	k.Cleanup(release)
	return release
}

// waiters returns when key has n waiters.
func (k kitchen) waiters(locks *lockdir.Locker, key string, n int) (st lockdir.Status) {
	k.Helper()
	testproc.Eventually(k, "the queue for "+key+" forms", func() bool {
		var err error
		st, err = locks.Status(context.Background(), key)
		must(k, err)
		return len(st.Waiters) == n
	})
	return st
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
