package lockdir_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

const maxKey = 64 << 10

// awkwardKeys are all different locks.
func awkwardKeys() []string {
	long := strings.Repeat("x", 1000)
	return []string{
		"report", "Report", "REPORT", "report.", "report ", " report", "%52eport",
		"caf\u00e9", "cafe\u0301", "鍵", "\xff\xfe", "\x00", "a\x00b", "two\nlines", "\x1b[2J",
		".", "..", "../up", "../../up", "/", "/up", `..\up`, `C:\up`, "a/b", "a:b", "*?<>|\"", ".hidden", "-rf",
		"con", "CON", "nul.txt", "com1", "lpt9.log", "aux",
		"fence", "format", "marks", "owners", "keys", ".lockdir-temp-x",
		strings.Repeat("x", 128), strings.Repeat("x", 129), long + "a", long + "b", long + "A",
		strings.Repeat("\x00", maxKey), strings.Repeat("\x00", maxKey-1) + "\x01",
	}
}

func TestAnyBytesAreAKeyOfTheirOwn(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		keys := awkwardKeys()
		for _, key := range keys {
			if got := hold(t, locks, key).Key(); got != key {
				t.Fatalf("the lease on %.60q has the key %.60q", key, got)
			}
		}
		if locks.Dir() != "" {
			locks = open(t, locks.Dir()) // which has only the files to go by
		}
		for _, key := range keys {
			wantBusy(t, locks, key)
		}
		slices.Sort(keys)
		wantKeys(t, locks, keys...)
	})
}

func TestKeysMakeOnlyPortableNamesInsideTheDirectory(t *testing.T) {
	t.Parallel()
	outer := t.TempDir()
	locks := open(t, filepath.Join(outer, "deep", "locks"))
	for _, key := range awkwardKeys() {
		hold(t, locks, key)
	}
	// With no capitals and no Unicode, folding cannot make two names one.
	portable := regexp.MustCompile(`^[a-z0-9%_-]([a-z0-9%_.+-]{0,126}[a-z0-9_-])?$`)
	device := regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
	keyDirs := 0
	for _, path := range testproc.Entries(outer) {
		if path != "deep" && !strings.HasPrefix(path+"/", "deep/locks/") {
			t.Errorf("%q is outside the lock directory", path)
		}
		if name := filepath.Base(path); !portable.MatchString(name) || device.MatchString(name) {
			t.Errorf("%q is not a portable name", name)
		}
		if isKey, _ := filepath.Match("deep/locks/keys/*", path); isKey && strings.Count(path, "/") == 3 {
			keyDirs++
		}
	}
	if want := len(awkwardKeys()); keyDirs != want {
		t.Errorf("%d keys have %d directories", want, keyDirs)
	}
}

func TestAnEmptyOrOverlongKeyIsAClearError(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		ctx := bounded(t)
		for key, says := range map[string]string{"": "the key is empty", strings.Repeat("x", maxKey+1): "the limit is 65536"} {
			errs := []error{refusal(locks.Acquire(ctx, key)), refusal(locks.AcquireAll(ctx, []string{"a", key}))}
			_, err := locks.Status(ctx, key)
			errs = append(errs, err)
			_, err = locks.IsHeld(ctx, key)
			errs = append(errs, err)
			_, err = locks.Break(ctx, key)
			errs = append(errs, err)
			for _, err := range locks.Watch(ctx, key) {
				errs = append(errs, err)
			}
			for _, err := range errs {
				wantError(t, err, lockdir.ErrInvalid)
				if !strings.Contains(err.Error(), says) || len(err.Error()) > 200 {
					t.Errorf("got the error %.300q, want a short one that says %q", err, says)
				}
			}
		}
		wantError(t, refusal(locks.AcquireAll(ctx, nil)), lockdir.ErrInvalid)
		wantKeys(t, locks)
	})
}

func TestARelativeDirectoryOutlastsAChdir(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	t.Chdir(first)
	locks := open(t, "locks")
	before := hold(t, locks, "before")
	t.Chdir(second)
	hold(t, locks, "after")
	must(t, before.Release())
	wantKeys(t, open(t, filepath.Join(first, "locks")), "after")
	wantEntries(t, second)
}

func TestADirectoryMayHaveSpacesAndOtherScripts(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my locks", "замки 鍵 %41 [x]")
	rival := testproc.Start(t, testproc.Config{Dir: dir}).Hold(testproc.Ask{Key: "k"})
	next := queue(t, open(t, dir+string(filepath.Separator)), "k")
	must(t, rival.Release())
	next.granted()
}

func TestStrayFilesDisturbNothingAndOutliveAPrune(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, c testproc.Config) {
		var strays []string
		for _, dir := range []string{".", "keys", "keys/k", "keys/Not A Key", "owners"} {
			must(t, os.MkdirAll(filepath.Join(c.Dir, dir), 0o700))
			for _, name := range []string{".DS_Store", "notes.txt", "my.lock", "0.1.ticket"} {
				strays = append(strays, filepath.Join(c.Dir, dir, name))
				must(t, os.WriteFile(strays[len(strays)-1], []byte("mine"), 0o600))
			}
		}
		locks := open(t, c.Dir, c.Options()...)
		wantKeys(t, locks)
		first, next := hold(t, locks, "k"), queue(t, open(t, c.Dir, c.Options()...), "k", lockdir.Label("next"))
		must(t, first.Release())
		next.granted()
		evicted, err := locks.Break(t.Context(), "k")
		must(t, err)
		wantLabels(t, evicted, "next")
		_, err = locks.Prune(t.Context())
		must(t, err)
		for _, path := range strays {
			if text, err := os.ReadFile(path); string(text) != "mine" {
				t.Errorf("%s holds %q (%v)", path, text, err)
			}
		}
	})
}
