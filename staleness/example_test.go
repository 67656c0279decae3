package staleness_test

import (
	"fmt"
	"log"
	"os"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/staleness"
)

// A PID file that PID reuse cannot fool is a link to an owner record.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	path, err := os.MkdirTemp("", "run")
	check(err)
	defer os.RemoveAll(path) //nolint:errcheck // temporary
	dir, err := fsx.OpenDir(path)
	check(err)
	defer dir.Close() //nolint:errcheck // nothing to flush

	owner, err := staleness.Publish(dir)
	check(err)
	check(dir.Link("server.pid", dir, owner.Name()))

	// Any process can ask.
	process, dead, err := staleness.Examine(dir, "server.pid")
	fmt.Println(process.PID == os.Getpid(), dead, err)

	check(owner.Close()) // or the server is killed
	_, dead, err = staleness.Examine(dir, "server.pid")
	fmt.Println(dead, err)
	// Output:
	// true false <nil>
	// true <nil>
}

func ExampleExits() {
	var exits staleness.Exits
	defer exits.Close()

	process := staleness.Process{PID: 1, Start: 1, Namespace: "a container"} // from Examine
	ended := make(chan struct{}, 1)
	if stop, ok := exits.Watch(process, ended); ok {
		defer stop()
		<-ended
	} else {
		fmt.Println("no event will come: call Examine now and then")
	}
	// Output: no event will come: call Examine now and then
}
