package locktest_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// newModule copies testdata/module, and makes it depend on this checkout.
func newModule(t *testing.T) string {
	const path = "github.com/lockdir/lockdir"
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/module")))
	root, err := filepath.Abs("..")
	must(t, err)
	mod, err := os.ReadFile("../go.mod")
	must(t, err)
	sum, err := os.ReadFile("../go.sum")
	must(t, err)
	mod = fmt.Appendf(nil, "%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n",
		strings.Replace(string(mod), "module "+path, "module shop", 1), path, root)
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), mod, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "go.sum"), sum, 0o600))
	return dir
}

func TestPackagesShareAResourceAndAFixtureAndStayCached(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skipf("needs the go command: %v", err)
	}
	module := newModule(t)
	for name, locks := range map[string]string{"outside": t.TempDir(), "inside": filepath.Join(module, ".locks")} {
		t.Run("LOCKDIR "+name+" the module", func(t *testing.T) {
			scratch := t.TempDir()
			goTest := func() string {
				cmd := exec.Command("go", "test", "-p=3", "-vet=off", "-ldflags=-s -w", "-timeout=2m", "./...")
				cmd.Dir = module
				cmd.Env = append(cmd.Environ(), "LOCKDIR="+locks, "SCRATCH="+scratch, "GOPROXY=off", "GOFLAGS=", "GOWORK=off")
				output, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("go test: %v\n%s", err, output)
				}
				return string(output)
			}
			goTest()
			events, err := os.ReadFile(filepath.Join(scratch, "events"))
			must(t, err)
			if want := "set-up\n" + strings.Repeat("enter\nleave\n", 15) + "tear-down\n"; string(events) != want {
				t.Errorf("the events are:\n%s", events)
			}

			// Other runs use the directory meanwhile.
			finish(t, start(t, "Fixture", locks, "SCRATCH="+scratch), 0)
			if output := goTest(); strings.Count(output, "(cached)") != 3 {
				t.Errorf("the second run is not cached:\n%s", output)
			}
		})
	}
}
