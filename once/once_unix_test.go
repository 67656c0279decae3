//go:build unix

package once_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"
)

func TestSymbolicLinksLeadToOneLock(t *testing.T) {
	s := newSite(t)
	t.Chdir(t.TempDir())
	s.want(errors.Join(
		os.Mkdir(s.dir+"/sub", 0o777),
		os.Symlink(s.dir, "dir"), os.Symlink(s.dir+"/sub", "sub"),
		os.Symlink("dir/result", "dangling"), os.Symlink("dangling", "twice"),
	), nil)
	s.path = "twice"
	s.wantOneLock(s.dir+"/result", "dir/result", "sub/../result", "dangling")
	s.wantFiles("result", "sub")
}

func TestBuiltProgramRuns(t *testing.T) {
	s := newSite(t)
	s.want(s.file(func(ctx context.Context, f *os.File) error {
		compiler := exec.CommandContext(ctx, "printf", `#!/bin/sh\necho hello\n`)
		compiler.Stdout = f
		return errors.Join(compiler.Run(), f.Chmod(0o755))
	}), nil)
	out, err := exec.Command(s.path).Output()
	s.want(err, nil)
	if string(out) != "hello\n" {
		t.Fatalf("it printed %q", out)
	}
}
