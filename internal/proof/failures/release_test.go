package failures

import (
	"os"
	"runtime"
	"testing"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

// Windows refuses to delete a file unless all who have it open allow that.
func TestReleaseSucceedsWhileARivalReadsTheLockFile(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held, reader := s.start().Hold(exclusive), s.start()
	reader.SetTrap(testproc.Trap{Op: seam.Read, Suffix: ".lock", At: 1})
	waiting := reader.Ask(exclusive)
	reader.AwaitTrap()
	s.must(held.Release())
	reader.SetTrap(testproc.Trap{})
	s.follows(waiting, held.Granted())
}

func TestKeyIsFreeOnceAnotherProgramClosesTheLockFile(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held := s.start().Hold(exclusive)
	waiting := s.queue(s.start(), exclusive)
	f, err := os.Open(s.lockFile()) // on Windows, this does not allow deletion
	s.must(err)
	err = held.Release()
	s.must(f.Close())
	if runtime.GOOS != "windows" {
		s.must(err)
	}
	s.follows(waiting, held.Granted())
}
