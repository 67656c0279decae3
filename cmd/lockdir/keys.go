package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/lockdir/lockdir/internal/typed"
)

// checkBareKey refuses a key that was given without -k, and was probably meant as
// something else. To take it as it stands would lock a key that nobody else asks for.
func checkBareKey(key string) error {
	for _, check := range []func(string) error{typed.CheckVisible, checkDash, checkNotPath} {
		if err := check(key); err != nil {
			return fmt.Errorf("the key %s %w", brief(key), err)
		}
	}
	return nil
}

// checkDash refuses a word that starts with what a word processor makes of "-" or "--".
func checkDash(word string) error {
	first, _ := utf8.DecodeRuneInString(word)
	if first != '-' && unicode.Is(unicode.Dash, first) {
		return fmt.Errorf(`starts with %U, which only looks like the "-" of a flag`, first)
	}
	return nil
}

// checkNotPath refuses what a user of flock(1) would write.
func checkNotPath(key string) error {
	slashed := filepath.ToSlash(key)
	first, _, _ := strings.Cut(slashed, "/")
	absolute := filepath.IsAbs(key) || strings.HasPrefix(slashed, "/") || strings.HasPrefix(key, "~")
	if absolute || first == "." || first == ".." || strings.HasSuffix(key, ".lock") {
		return errors.New("looks like a path, but a key is only text, and excludes neither flock(1) nor another spelling of the path")
	}
	return nil
}

// keyFlag is the values of -k, for status and break.
type keyFlag []string

func declareKeys(cmd *cobra.Command, dir *directory) *keyFlag {
	keys := new(keyFlag)
	cmd.Flags().StringArrayVarP((*[]string)(keys), "key", "k", nil, "a `KEY` to take exactly as it is, even if it looks like a path or a flag")
	_ = cmd.RegisterFlagCompletionFunc("key", completeKeys(dir)) // fails only for an unknown flag
	return keys
}

// with returns the bare keys, once they are checked, and then those of the flag.
func (k *keyFlag) with(bare []string) ([]string, error) {
	for _, key := range bare {
		if err := checkBareKey(key); err != nil {
			return nil, usage("%w: if you mean that very key, put -k before it", err)
		}
	}
	keys := slices.Concat(bare, *k)
	if slices.Contains(keys, "") {
		return nil, usage("the key is empty")
	}
	return keys, nil
}
