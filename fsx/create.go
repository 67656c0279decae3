package fsx

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/seam"
)

// maxRounds bounds the retries of a creation whose work somebody removes.
const maxRounds = 100

// Create makes a new file in place, so a reader may see it incomplete. It fails
// with [fs.ErrExist] if name exists.
func (d *Dir) Create(name string, data []byte) error {
	f, err := d.create(name, data)
	if err != nil {
		return err
	}
	return f.Close()
}

func (d *Dir) create(name string, data []byte) (f *os.File, err error) {
	err = d.add(seam.Create, name, func() error {
		f, err = d.openFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = d.do(seam.Chmod, name, func() error { return d.access.giveFile(f) })
	if err == nil && len(data) > 0 {
		err = d.do(seam.Write, name, func() error {
			_, err := f.Write(data)
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), d.Remove(name))
	}
	return f, nil
}

// Publish makes a new file that appears whole, after prepare has run on it:
// pass [Sync] to make it survive power loss, or [Lock] to have it appear
// locked. Of racing creators one succeeds and the rest get [fs.ErrExist]. The
// file is returned open for reading and writing. A crash can leave a file
// named .lockdir-temp-*, which is safe to remove at any time.
//
// Under gVisor a kernel lock belongs to the name through which it was taken, so
// there one that prepare takes does not show.
func (d *Dir) Publish(name string, data []byte, prepare func(*os.File) error) (f *os.File, err error) {
	for range maxRounds {
		temp := filename.NewTemp()
		f, err = d.create(temp, data)
		if err != nil {
			return nil, err
		}
		err = prepare(f)
		if err == nil {
			err = d.linkNew(name, temp)
		}
		_ = d.Remove(temp) // if it stays, a sweep finds it
		if err == nil {
			return f, nil
		}
		err = errors.Join(err, f.Close())
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return nil, err
}

// linkNew links a file that the caller has just created in d. The caller therefore
// has access to both, and a denial is of links as such, as on Android.
func (d *Dir) linkNew(name, source string) error {
	err := d.Link(name, d, source)
	if errors.Is(err, syscall.EACCES) {
		return fmt.Errorf("%w: %w", err, ErrNoLinks)
	}
	return err
}

// MakeSub opens a subdirectory, and creates it if it is missing. Where other
// users can write, it never appears without its permissions, even if this
// process dies midway.
func (d *Dir) MakeSub(name string) (sub *Dir, err error) {
	for range maxRounds {
		sub, err = d.Sub(name)
		if !errors.Is(err, fs.ErrNotExist) {
			return sub, err
		}
		first := name
		if d.access.shared {
			first = filename.NewTemp()
		}
		err = d.add(seam.Mkdir, first, func() error { return d.mkdir(first) })
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		sub, err = d.finishSub(first, name)
		if err == nil {
			return sub, nil
		}
		_ = d.RemoveDir(first) // empty or in use by somebody else
		if _, lost := d.Stat(name); lost != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return nil, err
}

// finishSub gives the new directory first its permissions and its final name.
func (d *Dir) finishSub(first, name string) (*Dir, error) {
	sub, err := d.Sub(first)
	if err != nil {
		return nil, err
	}
	err = sub.do(seam.Chmod, "", func() error { return d.access.giveDir(sub) })
	if err == nil && first != name {
		err = d.do(seam.Rename, name, func() error { return d.rename(first, name) })
		sub.path = d.Join(name)
	}
	if err != nil {
		return nil, errors.Join(err, sub.Close())
	}
	return sub, nil
}

// MakePrivate creates the directory at path and its parents, for the caller's
// use alone. One that exists is left as it is. Where [Dir.CheckLocal] would refuse
// the new directory, it creates nothing and fails with [ErrNetwork].
func MakePrivate(path string) error {
	if _, err := Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := checkLocalParent(path); err != nil {
			return err
		}
	}
	return anywhere.add(seam.Mkdir, path, func() error { return os.MkdirAll(path, 0o700) })
}

// add is do for an operation that adds an entry. For a moment after a rival has made
// the directory, macOS can answer those with EINVAL, so add tries a few times.
func (d *Dir) add(op seam.Op, name string, call func() error) error {
	const longestPause = 32 * time.Millisecond
	for pause := time.Millisecond; ; pause *= 2 {
		err := d.do(op, name, call)
		if !errors.Is(err, syscall.EINVAL) || pause > longestPause {
			return err
		}
		time.Sleep(pause)
	}
}
