package lockdir

import (
	"errors"
	"io/fs"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/typed"
)

// OpenDefault is [Open] on the directory that the command and package locktest use
// when none is named: $LOCKDIR if that is set, or else a directory that is private
// to the user.
//
// $LOCKDIR must be absolute, or start with "~/" for the home directory. It is refused
// if it has an unexpanded variable, quotes, a carriage return or space around it.
//
// The private directory is /tmp/lockdir-UID, on macOS /private/var/tmp/lockdir-UID,
// and on Windows .lockdir in the user's profile. No other variable affects it, so it
// is the same under cron and a login shell. It is refused if somebody else has made
// it, and where the user's other processes have a different /tmp: under systemd's
// PrivateTmp or DynamicUser, in a snap or in a Flatpak. A container has its own.
func OpenDefault(opts ...LockerOption) (*Locker, error) {
	dir, err := typed.EnvDir()
	if err == nil && dir == "" {
		dir, err = preparePrivateDir(configure(opts).readOnly)
	}
	if err != nil {
		return nil, failed("open", "", err)
	}
	return Open(dir, opts...)
}

// preparePrivateDir returns the user's private directory, once it is known to be fit
// for use. It makes a missing one, unless readOnly is set.
func preparePrivateDir(readOnly bool) (string, error) {
	dir, err := privateDir()
	if err != nil {
		return "", err
	}
	if cause := sandbox(dir); cause != "" {
		return "", typed.RefuseDir("%s, so locks in %s would not exclude your other processes: set LOCKDIR to a directory that they all see", cause, dir)
	}
	var notMade error
	if !readOnly {
		notMade = fsx.MakePrivate(dir)
	}
	// It is checked after it is made, or another user could make it in between.
	err = checkPrivate(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return dir, notMade
	}
	return dir, err
}
