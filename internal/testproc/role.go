package testproc

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

const roleVariable = "LOCKDIR_TESTROLE"

// Role returns at once, unless [Play] started this process under that name. Then it
// runs play with the arguments and exits, with 1 and a last line that holds the error
// if there is one. Call it from an init function.
func Role(name string, play func(args []string) error) {
	if Playing() != name {
		return
	}
	if err := play(os.Args[1:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Playing returns the role in which this process, or an ancestor, was started. It is
// empty if there is none.
func Playing() string { return os.Getenv(roleVariable) }

// Pause is how a role waits for its test: it prints line, and returns at
// [Dialogue.Say]. If the test has gone, it exits.
func Pause(line string) {
	fmt.Println(line)
	for b := []byte{0}; b[0] != '\n'; {
		if _, err := (exitAtEOF{os.Stdin}).Read(b); err != nil {
			return
		}
	}
}

// Play starts this test binary in a role. If no call of [Role] takes that up, the
// binary runs the tests that args select, and they can ask [Playing].
func Play(t testing.TB, role string, args ...string) *Dialogue {
	t.Helper()
	return Talk(t, RoleCommand(role, args...))
}

// RoleCommand returns the command that [Play] starts, for a process that has no test.
func RoleCommand(role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.Command(self, args...)
	if err != nil {
		cmd.Err = err // Start returns it
	}
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}
