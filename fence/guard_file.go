package fence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/lockdir/lockdir/fsx"
)

// WriteFile is [os.WriteFile] made atomic, durable and fenced. A reader, or the
// next boot, finds the old content or the new. If the file has been written with a
// newer token, the error is [ErrStale] and nothing changes.
//
// A new file gets perm less the umask, and an existing one keeps its permissions
// and, on Unix, its owner and group as far as the caller may give them away.
// Symbolic links are followed. The [Guard]'s record is beside the file, named as it
// plus ".fence". A crash can leave ".fence.tmp" too, until the next write.
func WriteFile(ctx context.Context, token Token, path string, data []byte, perm fs.FileMode) error {
	path, err := resolveFile(path)
	if err != nil {
		return err
	}
	guard, err := NewGuard(path + ".fence")
	if err != nil {
		return err
	}
	return guard.Do(ctx, token, func() error {
		// The guard admits one writer, so one name serves them all.
		temp := path + ".fence.tmp"
		err := writeTemp(temp, path, data, perm)
		if err == nil {
			err = fsx.Rename(temp, path)
		}
		if err == nil {
			err = fsx.SyncName(path)
		}
		if err != nil {
			_ = os.Remove(temp) // or the next write does
			return fmt.Errorf("fence: %w", err)
		}
		return nil
	})
}

// writeTemp makes temp ready to take the place of path.
func writeTemp(temp, path string, data []byte, perm fs.FileMode) error {
	if err := fsx.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	old, err := os.Stat(path)
	if err == nil {
		perm = old.Mode().Perm()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && old != nil {
		keepOwner(f, old)
		err = f.Chmod(perm) // gives back what the umask took
	}
	if err == nil {
		err = fsx.Sync(f)
	}
	return errors.Join(err, f.Close())
}
