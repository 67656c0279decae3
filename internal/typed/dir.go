package typed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
)

// DirVariable is the environment variable that names the lock directory.
const DirVariable = "LOCKDIR"

// DirError says why the lock directory that the environment chooses cannot be used.
type DirError struct{ Reason string }

func (e *DirError) Error() string { return e.Reason }

// RefuseDir returns a [*DirError].
func RefuseDir(format string, args ...any) error { return &DirError{fmt.Sprintf(format, args...)} }

// EnvDir returns the directory that $LOCKDIR names, or "" if that is empty. It is
// [Dir], except that a relative path is refused too. Its errors are [*DirError].
func EnvDir() (string, error) {
	value := os.Getenv(DirVariable)
	if value == "" {
		return "", nil
	}
	dir, err := Dir(value)
	if err != nil {
		return "", RefuseDir("%s is %q, which %v", DirVariable, value, err)
	}
	if !filepath.IsAbs(dir) {
		return "", RefuseDir("%s is %q, and must be absolute: processes in different working directories would not share their locks", DirVariable, value)
	}
	return dir, nil
}

// Dir returns the directory that path names, with a leading "~" expanded. It refuses
// other syntax that was meant for a shell, and has not been through one. The error
// is a predicate, to follow the path in a sentence.
func Dir(path string) (string, error) {
	if err := CheckVisible(path); err != nil {
		return "", err
	}
	elements := strings.Split(filepath.ToSlash(path), "/")
	switch {
	case slices.ContainsFunc(elements, hasVariable):
		return "", errors.New("has a variable that nothing has expanded: write the path out, or start it with ~/")
	case slices.ContainsFunc(elements, hasQuotes):
		return "", errors.New("has quotes that nothing has removed")
	case strings.Contains(path, " # "):
		return "", errors.New("ends in a comment that nothing has removed")
	case !strings.HasPrefix(path, "~"):
		return path, nil
	case elements[0] != "~":
		return "", errors.New("starts with ~NAME, and only ~/ is taken for a home directory: write the path out")
	}
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		return "", errors.New("starts with ~, but the environment has no absolute path for the home directory")
	}
	// Join would resolve ".." without regard to symbolic links.
	return home + path[len("~"):], nil
}

// hasVariable finds $NAME, ${NAME}, $(COMMAND) and Windows' %NAME% in one element of
// a path. A final "$" is none: Windows shares and machine accounts are named so.
func hasVariable(element string) bool {
	if runtime.GOOS == "windows" && strings.Count(element, "%") >= 2 {
		return true
	}
	return slices.ContainsFunc(strings.Split(element, "$")[1:], func(after string) bool {
		return strings.IndexFunc(after, startsVariable) == 0
	})
}

func startsVariable(r rune) bool { return unicode.IsLetter(r) || strings.ContainsRune("_{(", r) }

// hasQuotes allows an apostrophe inside a name, as in /home/o'brien.
func hasQuotes(element string) bool {
	return strings.ContainsAny(element, "\"`“”") || strings.TrimLeft(element, "'‘’") != element
}
