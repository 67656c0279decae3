package staleness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
)

const maxRecord = 4 << 10

// Examine reads the record name in dir, and reports whether its owner is certainly
// dead. After an error the owner has to be taken for alive. That includes a missing
// file: a live owner may link it again.
//
// It takes a hard link to a record too, but fails where a link cannot prove a death,
// as under gVisor. [ExamineLink] works there as well.
//
// The process is zero if the record cannot be read or parsed.
func Examine(dir *fsx.Dir, name string) (p Process, dead bool, err error) {
	found, err := probe(dir, name)
	if found.looksDead && found.byName && !filename.IsOwner(name) {
		return found.process, false, errNeedsRecord(dir.Join(name))
	}
	return found.process, found.looksDead, err
}

// ExamineLink is [Examine] for link in dir, a hard link to the record owner in owners.
// It confirms a death through the record itself. That may be missing, and owners may
// be nil, except where a link cannot prove a death.
func ExamineLink(dir *fsx.Dir, link string, owners *fsx.Dir, owner string) (p Process, dead bool, err error) {
	found, err := probe(dir, link)
	if !found.looksDead {
		return found.process, false, err
	}
	if owners != nil {
		record, err := probe(owners, owner)
		if !errors.Is(err, fs.ErrNotExist) {
			return found.process, record.looksDead, err
		}
	}
	if !found.byName {
		return found.process, true, nil
	}
	// The owner may have removed first the link and then the record, since we opened it.
	if _, err := dir.Stat(link); err != nil {
		return found.process, false, err
	}
	return found.process, false, errNeedsRecord(dir.Join(link))
}

func errNeedsRecord(path string) error {
	return fmt.Errorf("%s: cannot tell if its owner lives, as on this file system only the owner record shows that, "+
		"and it was not found: break the key if the owner is dead", path)
}

// RemoveDead removes the record name from dir if its owner is certainly dead, and
// reports whether it did. It leaves a record that is still needed to prove that death
// for one of its links. An owner that cannot be examined is no error, and stays.
// So does a file whose name is not one that [Publish] gives.
func RemoveDead(dir *fsx.Dir, name string) (removed bool, err error) {
	if !filename.IsOwner(name) {
		return false, nil
	}
	found, _ := probe(dir, name)
	if !found.looksDead {
		return false, nil
	}
	f, err := dir.Open(name, os.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer fsx.Unlock(f) //nolint:errcheck // only read
	// The owner may be one that had yet to lock its record by name. If it has done so
	// since, this lock fails. If not, this lock makes it start again with a new record.
	err = fsx.LockShared(f)
	if errors.Is(err, fsx.ErrLocked) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	info, err := fsx.Identify(f)
	if err != nil || found.byName && info.Links > 1 {
		return false, err
	}
	err = dir.Remove(name)
	return err == nil, err
}

// finding is what one name of a record shows.
type finding struct {
	process   Process
	looksDead bool // never after an error
	byName    bool // the kernel lock shows only through the record's own name
}

func probe(dir *fsx.Dir, name string) (finding, error) {
	f, err := dir.Open(name, os.O_RDONLY)
	if err != nil {
		return finding{}, err
	}
	defer f.Close() //nolint:errcheck // only read
	// The lock first: once it is free, the record gains no heir.
	locked, lockErr := fsx.IsLocked(f)
	data, readErr := fsx.Read(f, maxRecord)
	text := string(data)
	p, _ := parseRecord(text)
	found := finding{process: p}
	if err := errors.Join(lockErr, readErr); locked || err != nil {
		return found, err
	}
	// A record that names this process, but is not locked, is from before an exec.
	if !p.IsSelf() && p.Find() == Running || p.Heir().Find() == Running {
		return found, nil
	}
	// Where and how a lock was taken matters only in the boot in which it was.
	if !p.ofAnotherBoot() {
		if err := checkView(f, text); err != nil {
			return found, err
		}
		found.byName = strings.Contains(text, "\n"+lockedByName)
	}
	found.looksDead = true
	return found, nil
}
