//go:build linux

package main

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// releasedCommit is the peer of the rows whose target is to be no worse than before.
const releasedCommit = "6ac819c17a8b162d769be72780cd6ecec8467924"

// releasedProgram is this program, built with the library of that commit.
const releasedProgram = "released"

// builtFrom is the commit of the library, and empty for the working tree. The
// linker sets it.
var builtFrom string

func needsReleased(r row) bool { return slices.Contains(r.peers, released) }

func anyNeedsReleased(all []experiment) bool {
	return slices.ContainsFunc(all, func(e experiment) bool { return slices.ContainsFunc(e.rows, needsReleased) })
}

// buildPrograms puts in dir the programs that the experiments run.
func buildPrograms(ctx context.Context, c config, selected []experiment, dir string) error {
	if anyNeedsReleased(selected) {
		if err := buildReleased(ctx, c.repository, dir); err != nil {
			return fmt.Errorf("building with commit %.7s, whose API only additions.go may go beyond: %w", releasedCommit, err)
		}
	}
	if !slices.ContainsFunc(selected, func(e experiment) bool { return e.runsCommands }) {
		return nil
	}
	// The command is built as the README does: with the library's own go.mod, and no cgo.
	lockdir, bare := goBuild(ctx, c.repository, "-o", dir, "./cmd/lockdir"), goBuild(ctx, ".", "-o", dir, "./bare")
	for _, build := range []*exec.Cmd{lockdir, bare} {
		build.Env = append(build.Environ(), "CGO_ENABLED=0")
		if err := runQuietly(build); err != nil {
			return fmt.Errorf("building the commands (run this in bench/): %w", err)
		}
	}
	return nil
}

// findReleased returns an error that says why, if the released commit cannot be read.
func findReleased(ctx context.Context, repository string) error {
	return runQuietly(git(ctx, repository, "cat-file", "-e", releasedCommit+"^{commit}"))
}

// buildReleased unpacks the released commit, puts this program in the place of its
// bench directory, and builds it there.
func buildReleased(ctx context.Context, repository, dir string) error {
	archive, source := filepath.Join(dir, "source.zip"), filepath.Join(dir, "source")
	if err := runQuietly(git(ctx, repository, "archive", "--output="+archive, releasedCommit, "--", ".", ":!bench")); err != nil {
		return err
	}
	files, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	bench := filepath.Join(source, "bench")
	if err := errors.Join(os.CopyFS(source, files), files.Close(), os.CopyFS(bench, os.DirFS("."))); err != nil {
		return err
	}
	// With -trimpath, the build cache serves although the directory is new each time.
	return runQuietly(goBuild(ctx, bench, "-trimpath", "-tags=released", "-ldflags=-X main.builtFrom="+releasedCommit, "-o", filepath.Join(dir, releasedProgram)))
}

// git also reads a checkout that belongs to another user, as when root runs the tests.
func git(ctx context.Context, repository string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "git", append([]string{"-C", repository, "-c", "safe.directory=*"}, args...)...)
}

func goBuild(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-buildvcs=false"}, args...)...)
	cmd.Dir = dir
	return cmd
}

// runQuietly shows the command's output only in an error.
func runQuietly(cmd *exec.Cmd) error {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", cmd.Args[0], err, bytes.TrimSpace(out))
	}
	return nil
}
