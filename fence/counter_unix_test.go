//go:build unix

package fence_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/lockdir/lockdir/fence"
)

// Windows refuses to truncate a mapped file.
func TestTruncationUnderTheMappingIsAnError(t *testing.T) {
	for _, size := range []int64{0, 1, 8, 16, 20, 24, 40, 63} {
		dir := t.TempDir()
		c := openCounter(t, dir)
		last := drawAbove(t, c, 0)
		noError(t, os.Truncate(filepath.Join(dir, counterName), size))
		if token, err := c.Next(); token != 0 || !errors.Is(err, fence.ErrDamaged) {
			t.Errorf("cut to %d bytes after token %d: got token %d, %v", size, last, token, err)
		}
	}
}
