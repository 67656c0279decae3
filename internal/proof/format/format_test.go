package format

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/lockfile"
)

// reserved is the highest token that the fixture's writers may have given out.
const reserved lockdir.Token = 8_000_000_000_004_096

// parties is what the fixture says of each key: PID, program, mode, arrival and label.
var parties = map[string]struct{ holders, waiters []string }{
	"job": {
		[]string{`14924 backup exclusive 1798875565633283723 "nightly \"full\"\nrun"`},
		[]string{
			`14937 indexer shared 1798875565643822434 "rebuild"`,
			`14949 viewer exclusive 1798875565655200950 ""`,
			`14954 editor upgradable 1798875565637006012 ""`, // it came first, but with a later rank
		},
	},
	"Reports/Zürich 2027": {
		[]string{`14924 backup shared 1798875565663135048 ""`, `14937 indexer upgradable 1798875565674745208 ""`},
		[]string{`14937 indexer upgrade 1798875565677790018 ""`, `14949 viewer shared 1798875565678843072 ""`},
	},
	"pool": {
		[]string{`14937 indexer slots-2 1798875565682588585 ""`, `14949 viewer slots-2 1798875565683881300 ""`},
		[]string{`14954 editor slots-2 1798875565684809931 ""`},
	},
	"nul":                       {holders: []string{`14954 editor upgrade 1798875565698624124 ""`}},
	strings.Repeat("long/", 40): {holders: []string{`14949 viewer exclusive 1798875565700598917 ""`}},
}

var stores = map[string]lockdir.LockerOption{"ticketqueue": nil, "lockfile": lockdir.Unordered()}

func TestKeysOfFormat1AreTakenOverWithHigherTokens(t *testing.T) {
	for name, store := range stores {
		t.Run(name, func(t *testing.T) {
			locks := open(t, unpack(t), store)
			if keys, err := locks.Keys(t.Context()); err != nil || len(keys) > 0 {
				t.Fatalf("keys in use: %q, %v", keys, err)
			}
			for key := range parties {
				lease, err := locks.Acquire(t.Context(), key, lockdir.SkipIfBusy())
				must(t, err)
				if lease.Token() <= reserved {
					t.Errorf("%q got token %d, want one above %d", key, lease.Token(), reserved)
				}
				must(t, lease.Release())
			}
		})
	}
}

func TestPruneKnowsEveryFileOfFormat1(t *testing.T) {
	dir := unpack(t)
	must(t, testproc.PruneAll(t.Context(), open(t, dir)))
	if left := testproc.Entries(dir); !slices.Equal(left, []string{"fence", "format", "keys", "owners"}) {
		t.Fatalf("left: %q", left)
	}
}

func describe(parties []lockdir.Party) (lines []string) {
	for _, p := range parties {
		lines = append(lines, fmt.Sprintf("%d %s %s %d %q", p.PID, p.Program, p.Mode, p.Since.UnixNano(), p.Label))
	}
	return lines
}

func TestLiveOwnersOfFormat1AreReadAndRespected(t *testing.T) {
	dir := unpack(t)
	revive(t, dir)
	for name, store := range stores {
		t.Run(name, func(t *testing.T) {
			locks := open(t, dir, store)
			_, err := locks.Prune(t.Context())
			must(t, err)
			if keys, err := locks.Keys(t.Context()); err != nil || !slices.Equal(keys, slices.Sorted(maps.Keys(parties))) {
				t.Errorf("keys in use: %q, %v", keys, err)
			}
			for key, want := range parties {
				for _, mode := range []lockdir.Option{lockdir.Exclusive(), lockdir.Shared(), lockdir.Slots(2)} {
					if _, err := locks.Acquire(t.Context(), key, mode, lockdir.SkipIfBusy()); !errors.Is(err, lockdir.ErrBusy) {
						t.Fatalf("a try of %q: %v", key, err)
					}
				}
				st, err := locks.Status(t.Context(), key)
				must(t, err)
				if holders, waiters := describe(st.Holders), describe(st.Waiters); !slices.Equal(holders, want.holders) || !slices.Equal(waiters, want.waiters) {
					t.Errorf("%q:\n got %q, %q\nwant %q, %q", key, holders, waiters, want.holders, want.waiters)
				}
			}
		})
	}
}

// snapshot maps each entry under dir to its content and its time of change.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, name := range append(testproc.Entries(dir), ".") {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		data, _ := os.ReadFile(filepath.Join(dir, name)) // a directory has none
		all[name] = fmt.Sprint(info.ModTime(), string(data))
	}
	return all
}

func TestUnknownFormatIsRefusedAndNothingIsWritten(t *testing.T) {
	for content, advice := range map[string]string{
		"1000\n":  "has the newer format 1000",
		"hello\n": `holds "hello\n", not a version`,
	} {
		for _, dir := range []string{unpack(t), t.TempDir()} {
			early := open(t, dir) // opened before the other program came
			must(t, os.WriteFile(filepath.Join(dir, "format"), []byte(content), 0o600))
			before := snapshot(t, dir)
			refused := func(_ any, err error) {
				t.Helper()
				if !errors.Is(err, lockfile.ErrFormat) || !strings.Contains(err.Error(), advice) || !strings.Contains(err.Error(), early.Dir()) {
					t.Errorf("got %v, want an error that names the directory and says %q", err, advice)
				}
			}
			refused(lockdir.Open(dir))
			refused(lockdir.Open(dir, lockdir.Unordered()))
			refused(lockdir.Open(dir, lockdir.ReadOnly()))
			refused(early.Acquire(t.Context(), "job"))
			refused(early.Status(t.Context(), "job"))
			refused(early.Keys(t.Context()))
			refused(early.Break(t.Context(), "job"))
			refused(early.Prune(t.Context()))
			if after := snapshot(t, dir); !maps.Equal(before, after) {
				t.Errorf("the directory changed from %q to %q", before, after)
			}
		}
	}
}
