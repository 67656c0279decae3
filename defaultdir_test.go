package lockdir_test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
)

// openDefault opens and closes the default directory.
func openDefault(opts ...lockdir.LockerOption) error {
	locks, err := lockdir.OpenDefault(opts...)
	if err != nil {
		return err
	}
	return locks.Close()
}

func setHome(t *testing.T, home string) {
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
}

func TestATildeInTheVariableIsTheHomeDirectory(t *testing.T) {
	home := t.TempDir()
	setHome(t, home)
	t.Chdir(t.TempDir())
	t.Setenv("LOCKDIR", "~/locks")
	locks, err := lockdir.OpenDefault()
	must(t, err)
	defer func() { must(t, locks.Close()) }()
	hold(t, locks, "k")
	wantBusy(t, open(t, filepath.Join(home, "locks")), "k")
}

func TestAVariableThatWasNotMeantAsItStandsIsRefused(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	refused := func(value, cause string) {
		t.Helper()
		t.Setenv("LOCKDIR", value)
		for _, opt := range []lockdir.LockerOption{nil, lockdir.ReadOnly()} {
			err := openDefault(opt)
			if err == nil || !strings.Contains(err.Error(), "LOCKDIR") || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q gave the error %v, want %q", value, err, cause)
			}
		}
	}
	refused("locks", "must be absolute")
	refused("$HOME/locks", "variable")
	refused(dir+"/${USER}", "variable")
	refused(dir+"/$(id -u)", "variable")
	refused(`"`+dir+`"`, "quotes")
	refused(dir+"/'my locks'", "quotes")
	refused("“"+dir+"”", "quotes")
	refused(dir+"/locks\r", "carriage return")
	refused(dir+"/app\r/locks", "carriage return")
	refused(dir+"/locks ", "space")
	refused(" "+dir, "space")
	refused(dir+"/locks # for the shop", "comment")
	refused("~alice/locks", "home directory")
	if runtime.GOOS == "windows" {
		refused(dir+`\%USERNAME%`, "variable")
	}
	for _, home := range []string{"", "relative"} {
		setHome(t, home)
		refused("~/locks", "home directory")
	}
	wantEntries(t, dir)
}

func TestUnusualNamesInTheVariableWork(t *testing.T) {
	for _, name := range []string{"o'brien", "my locks", "host$", "PROGRA~1", "100%", "job #1"} {
		t.Setenv("LOCKDIR", filepath.Join(t.TempDir(), name, "locks"))
		must(t, openDefault())
	}
}
