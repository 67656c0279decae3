package lockdir

import (
	"errors"
	"io/fs"
	"os"

	"github.com/lockdir/lockdir/fsx"
)

// OpenDefault is [Open] on the directory that the command and package locktest use
// when none is named: $LOCKDIR if that is set, or else a directory that is private
// to the user.
//
// The private directory is /tmp/lockdir-UID, and on Windows lockdir in the user's
// local application data. No other variable affects it, so it is the same under
// cron and a login shell, but not where /tmp is another directory, as in a container
// or under systemd's PrivateTmp. It is refused if somebody else has made it.
func OpenDefault(opts ...LockerOption) (*Locker, error) {
	if dir := os.Getenv("LOCKDIR"); dir != "" {
		return Open(dir, opts...)
	}
	dir, err := privateDir()
	if err == nil && !configure(opts).readOnly {
		err = fsx.MakePrivate(dir)
	}
	// Checked after it is made, or another user could make it in between.
	if err == nil {
		err = checkPrivate(dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, failed("open", "", err)
	}
	return Open(dir, opts...)
}
