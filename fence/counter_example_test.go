package fence_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
)

func ExampleCounter() {
	path, err := os.MkdirTemp("", "tokens")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(path) //nolint:errcheck // temporary
	dir, err := fsx.OpenDir(path)
	if err != nil {
		log.Panic(err)
	}
	defer dir.Close() //nolint:errcheck // only read

	// Each round could be another process, or another boot.
	var last fence.Token
	for range 2 {
		counter, err := fence.OpenCounter(dir, "fence")
		if err != nil {
			log.Panic(err)
		}
		token, err := counter.Next()
		fmt.Println(token > last, err, counter.Close())
		last = token
	}
	// Output:
	// true <nil> <nil>
	// true <nil> <nil>
}

func ExampleParseToken() {
	token, err := fence.ParseToken("1798875000000001\n")
	fmt.Println(token, err)
	_, err = fence.ParseToken("latest")
	fmt.Println(err)
	// Output:
	// 1798875000000001 <nil>
	// fence: "latest" is not a token: want a whole number from 0 to 9007199254740991
}

func ExampleToken_UnmarshalJSON() {
	var write struct{ Held, Seen fence.Token }
	err := json.Unmarshal([]byte(`{"Held": "9", "Seen": 10}`), &write)
	fmt.Println("stale:", write.Held.Compare(write.Seen) < 0, err)
	// Output: stale: true <nil>
}
