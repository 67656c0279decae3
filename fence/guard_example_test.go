package fence_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lockdir/lockdir/fence"
)

func ExampleGuard() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	guard, err := fence.NewGuard(filepath.Join(dir, "printer.fence"))
	if err != nil {
		log.Panic(err)
	}

	// The holder of token 7 stalls, loses its lock to 8, and then carries on.
	for _, token := range []fence.Token{7, 8, 7, 8} {
		err := guard.Do(context.Background(), token, func() error {
			fmt.Println(token, "prints")
			return nil
		})
		if errors.Is(err, fence.ErrStale) {
			fmt.Println(token, "is refused")
		}
	}
	// Output:
	// 7 prints
	// 8 prints
	// 7 is refused
	// 8 prints
}

func ExampleWriteFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, path := context.Background(), filepath.Join(dir, "state")

	fmt.Println(fence.WriteFile(ctx, 8, path, []byte("new"), 0o644))
	fmt.Println(errors.Is(fence.WriteFile(ctx, 7, path, []byte("old"), 0o644), fence.ErrStale))
	state, err := os.ReadFile(path)
	fmt.Println(string(state), err)
	// Output:
	// <nil>
	// true
	// new <nil>
}
