package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

// TestMain lets the test binary play the command, and a portable program for it to
// run, when it is started under their names.
func TestMain(m *testing.M) {
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case "lockdir":
		main()
	case "helper":
		if err := helper(os.Args[1], os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, "helper:", err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	testproc.Main()
	leak.Main(m)
}

// systemVerbs are the helper's verbs that not every system has.
var systemVerbs = map[string]func(args []string) error{}

func helper(verb string, args []string) (err error) {
	if do := systemVerbs[verb]; do != nil {
		return do(args)
	}
	switch verb {
	case "args":
		_, err = fmt.Printf("%q\n", args)
	case "env":
		_, err = fmt.Println(os.Getenv(args[0]))
	case "cat":
		_, err = io.Copy(os.Stdout, os.Stdin)
	case "exit":
		status, _ := strconv.Atoi(args[0])
		os.Exit(status)
	case "until": // a file exists; then run the other arguments, if any
		for end := time.Now().Add(testproc.Patience); ; time.Sleep(10 * time.Millisecond) {
			_, err = os.Stat(args[0])
			if err == nil || time.Now().After(end) {
				break
			}
		}
		if err == nil && len(args) > 1 {
			err = attached(args[1:]).Run()
		}
	case "remove": // the first file that matches a pattern
		paths, _ := filepath.Glob(args[0])
		err = fsx.Remove(paths[0])
	case "background":
		err = attached(args).Start()
	case "foreground":
		err = attached(args).Run()
	case "catch": // as echo, but report signals instead of dying of them
		signals := make(chan os.Signal, 64)
		signal.Notify(signals, catchable...)
		go func() {
			for sig := range signals {
				fmt.Printf("got <%s>\n", sig)
			}
		}()
		fallthrough
	case "echo": // until the end of the input, or the line "quit"
		fmt.Printf("ready %d.\n", os.Getpid())
		for lines := bufio.NewScanner(os.Stdin); lines.Scan() && lines.Text() != "quit"; {
			fmt.Printf("read <%s>\n", lines.Text())
		}
	default:
		err = fmt.Errorf("unknown verb %q", verb)
	}
	return err
}

func attached(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
