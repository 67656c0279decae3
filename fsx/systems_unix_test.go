//go:build unix && !netbsd

package fsx_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
)

// The system is made to answer as FreeBSD does.
func TestARefusedSymbolicLinkIsNotTooManyLinks(t *testing.T) {
	d := newDir(t)
	defer answering(seam.Open, syscall.EMLINK, always)()
	_, err := d.Open("link", os.O_RDONLY)
	if errors.Is(err, fsx.ErrTooManyLinks) || !fsx.IsGone(err) {
		t.Errorf("got %v", err)
	}
}
