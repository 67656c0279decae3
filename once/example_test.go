package once_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing/fstest"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/once"
)

func ExampleFile() {
	cache, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(cache) }()
	locks := lockdir.InMemory() // or lockdir.Open, among processes
	path := filepath.Join(cache, "answer")

	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			err := once.File(context.Background(), locks, path, func(_ context.Context, f *os.File) error {
				fmt.Println("building")
				_, err := fmt.Fprint(f, 6*7)
				return err
			})
			if err != nil {
				log.Panic(err)
			}
			answer, err := os.ReadFile(path)
			fmt.Println(string(answer), err)
		})
	}
	callers.Wait()
	// Output:
	// building
	// 42 <nil>
	// 42 <nil>
	// 42 <nil>
}

func ExampleDir() {
	cache, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(cache) }()
	locks := lockdir.InMemory() // or lockdir.Open, among processes
	path := filepath.Join(cache, "greeter@v1.0.0")
	archive := fstest.MapFS{"doc/hello.txt": {Data: []byte("hello")}} // or a *zip.Reader

	for range 2 {
		err := once.Dir(context.Background(), locks, path, func(_ context.Context, draft string) error {
			fmt.Println("unpacking")
			return os.CopyFS(draft, archive)
		})
		if err != nil {
			log.Panic(err)
		}
		text, err := os.ReadFile(filepath.Join(path, "doc", "hello.txt"))
		fmt.Println(string(text), err)
	}
	// Output:
	// unpacking
	// hello <nil>
	// hello <nil>
}
