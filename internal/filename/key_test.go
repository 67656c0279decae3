package filename_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
)

var (
	// With no capitals and only ASCII, no folding can make two names one.
	portableName = regexp.MustCompile(`^[a-z0-9_%-]([a-z0-9_%+.-]{0,126}[a-z0-9_-])?$`)
	deviceName   = regexp.MustCompile(`^(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)`)
)

var awkwardKeys = []string{
	"a", "A", "%41", "%", "%2", ".", "..", "a.", ".a", "a..b", "../a", "/", `a\b`, "a:b", "a b", "a ", "a+b", "\x00", "\xff",
	"con", "CON", "nul.txt", "com1", "lpt9.a.b", "com10", "conin$", "a~1", "\u00e9", "e\u0301", "k", "\u212a", "ss", "ß",
	strings.Repeat("a", 128), strings.Repeat("a", 129), strings.Repeat("a", 127) + ".", strings.Repeat("A", 43),
	strings.Repeat("a", 2000) + "b", strings.Repeat("a", 2000) + "B", "con." + strings.Repeat("a", 200),
}

func checkedName(t *testing.T, key string) string {
	t.Helper()
	name, spelled := filename.EncodeKey(key)
	if !portableName.MatchString(name) || deviceName.MatchString(name) || !filename.IsKey(name) {
		t.Fatalf("%.40q has the name %q", key, name)
	}
	if back, ok := filename.DecodeKey(name); ok != spelled || ok && back != key {
		t.Fatalf("%.40q (spelled: %v) comes back as %q, %v", key, spelled, back, ok)
	}
	return name
}

func TestNamesAreThoseOfFormat1(t *testing.T) {
	for key, want := range map[string]string{
		"my-app_2.db": "my-app_2.db", "Db/1": "%44b%2f1", "..": "%2e%2e", "nul.txt": "%6eul.txt",
		// The digest is that of sha256sum.
		strings.Repeat("a", 129): strings.Repeat("a", 63) + "+c12cb024a2e5551cca0e08fce8f1c5e314555cc3fef6329ee994a3db752166ae",
	} {
		if got := checkedName(t, key); got != want {
			t.Errorf("%.40q has the name %q, want %q", key, got, want)
		}
	}
}

func TestEveryKeyGetsAFileOfItsOwn(t *testing.T) {
	path, err := fsx.Resolve(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	dir, err := fsx.OpenDir(path)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close() //nolint:errcheck // a directory has nothing to flush
	for _, key := range awkwardKeys {
		if err := dir.Create(checkedName(t, key), []byte(key)); err != nil {
			t.Fatal(err)
		}
	}
	for _, key := range awkwardKeys {
		if got, err := dir.ReadFile(checkedName(t, key), 1<<20); string(got) != key || err != nil {
			t.Errorf("the file of %.40q reads %.40q, %v", key, got, err)
		}
	}
}

func TestAKeyHasOneSpelling(t *testing.T) {
	for _, name := range []string{"", "A", "%61", "%2F", "%", "%zz", "con", ".DS_Store", "a.", "a+b", strings.Repeat("a", 129)} {
		if key, ok := filename.DecodeKey(name); ok || filename.IsKey(name) {
			t.Errorf("%q is taken for the name of %q", name, key)
		}
	}
}

func FuzzName(f *testing.F) {
	for i, key := range awkwardKeys[1:] {
		f.Add(key, awkwardKeys[i])
	}
	f.Fuzz(func(t *testing.T, key, other string) {
		if key == "" {
			return
		}
		name := checkedName(t, key)
		for _, rival := range []string{other, key + other, name, strings.ToUpper(key), strings.ToLower(key)} {
			if rival != "" && rival != key && strings.EqualFold(checkedName(t, rival), name) {
				t.Fatalf("%q and %q share the name %q", key, rival, name)
			}
		}
		if decoded, ok := filename.DecodeKey(other); ok && checkedName(t, decoded) != other {
			t.Fatalf("%q is a second name of %q", other, decoded)
		}
	})
}
