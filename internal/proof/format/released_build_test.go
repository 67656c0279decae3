//go:build linux && !lockdir_portable

package format

import (
	"archive/zip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	releasedCommit = "6ac819c17a8b162d769be72780cd6ecec8467924"
	repository     = "../../.."
)

// git also reads a checkout that belongs to another user, as when root runs the tests.
func git(args ...string) *exec.Cmd {
	return exec.Command("git", append([]string{"-C", repository, "-c", "safe.directory=*"}, args...)...)
}

// needReleasedCommit skips the test if the history lacks the commit. With CI=true, it
// fails where it cannot tell.
func needReleasedCommit(t *testing.T) {
	if _, err := os.Stat(filepath.Join(repository, ".git")); errors.Is(err, os.ErrNotExist) {
		t.Skip("needs the git history, which a module zip does not have")
	}
	lookup := git("rev-parse", "--verify", "--quiet", releasedCommit+"^{commit}")
	out, err := lookup.CombinedOutput()
	switch {
	case err == nil:
	case lookup.ProcessState.ExitCode() == 1:
		t.Skipf("needs commit %.7s, which this clone does not have", releasedCommit)
	case os.Getenv("CI") == "true":
		t.Fatalf("looking for commit %.7s: %v: %s", releasedCommit, err, out)
	default:
		t.Skipf("needs git, to read commit %.7s: %v: %s", releasedCommit, err, out)
	}
}

// buildReleased builds testdata/released with the library of the released commit.
func buildReleased(t *testing.T) (program string) {
	needReleasedCommit(t)
	run := func(cmd *exec.Cmd) {
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
	}
	top := t.TempDir()
	archive, source, program := filepath.Join(top, "zip"), filepath.Join(top, "source"), filepath.Join(top, "released")
	run(git("archive", "--format=zip", "--output="+archive, releasedCommit))
	files, err := zip.OpenReader(archive)
	must(t, err)
	must(t, errors.Join(os.CopyFS(source, files), files.Close()))
	must(t, os.CopyFS(filepath.Join(source, "released"), os.DirFS("testdata/released")))

	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./released")
	build.Dir = source
	build.Env = append(build.Environ(), "GOFLAGS=", "GOWORK=off")
	run(build)
	return program
}
