package fence_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir/fence"
)

// The offsets of a fence file's words.
const (
	lastAt = 8 * (iota + 2)
	reservedAt
	durableAt
	stampAt
	bootAt
)

// usedFence returns the content of a fence file that has given a token.
func usedFence(t testing.TB) []byte {
	dir := t.TempDir()
	c, err := counterIn(dir)
	noError(t, err)
	_, err = c.Next()
	noError(t, errors.Join(err, c.Close()))
	content, err := os.ReadFile(filepath.Join(dir, counterName))
	noError(t, err)
	return content
}

func withWords(content []byte, words map[int]fence.Token) []byte {
	content = slices.Clone(content)
	for at, word := range words {
		binary.NativeEndian.PutUint64(content[at:], uint64(word))
	}
	return content
}

func wordOf(content []byte, at int) fence.Token {
	return fence.Token(binary.NativeEndian.Uint64(content[at:]))
}

func dirWithFence(t *testing.T, content []byte) string {
	dir := t.TempDir()
	noError(t, os.WriteFile(filepath.Join(dir, counterName), content, 0o600))
	return dir
}

func TestADamagedFileIsRefusedWithItsCureAndLeftAlone(t *testing.T) {
	good := usedFence(t)
	for name, content := range map[string][]byte{
		"empty":                  nil,
		"short":                  good[:len(good)-1],
		"long":                   append(slices.Clone(good), 0),
		"zeroed":                 make([]byte, len(good)),
		"text":                   bytes.Repeat([]byte("7"), len(good)),
		"durable above reserved": withWords(good, map[int]fence.Token{reservedAt: 1}),
		"last out of range":      withWords(good, map[int]fence.Token{lastAt: fence.MaxToken + 1}),
		"reserved out of range":  withWords(good, map[int]fence.Token{reservedAt: 1 << 63}),
	} {
		dir := dirWithFence(t, content)
		_, err := counterIn(dir)
		if !errors.Is(err, fence.ErrDamaged) || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), "delete") {
			t.Errorf("%s: got %v", name, err)
		}
		if after, err := os.ReadFile(filepath.Join(dir, counterName)); err != nil || !bytes.Equal(after, content) {
			t.Errorf("%s: the file was changed (%v)", name, err)
		}
	}
}

func TestAnotherBootSkipsAllThatWasReservedEvenAheadOfTheClock(t *testing.T) {
	reserved := clockToken() + 1e12
	dir := dirWithFence(t, withWords(usedFence(t), map[int]fence.Token{bootAt: 1, lastAt: 1, reservedAt: reserved, durableAt: 1}))
	drawAbove(t, openCounter(t, dir), reserved)
}

func TestTheLastTokenIsFollowedByAnError(t *testing.T) {
	dir := dirWithFence(t, withWords(usedFence(t), map[int]fence.Token{bootAt: 1, reservedAt: fence.MaxToken - 1}))
	c := openCounter(t, dir)
	drawAbove(t, c, fence.MaxToken-1)
	if token, err := c.Next(); token != 0 || err == nil || !strings.Contains(err.Error(), "last token") {
		t.Errorf("got token %d, %v", token, err)
	}
}

func FuzzFenceFile(f *testing.F) {
	good := usedFence(f)
	f.Add(good)
	f.Add(good[:40])
	f.Add(withWords(good, map[int]fence.Token{reservedAt: fence.MaxToken}))
	f.Fuzz(func(t *testing.T, content []byte) {
		inBoot(t, "")
		c, err := counterIn(dirWithFence(t, content))
		if errors.Is(err, fence.ErrDamaged) {
			return
		}
		noError(t, err)
		defer func() { noError(t, c.Close()) }()
		// With the boot unknown, the file is from another, whatever it says.
		floor := max(wordOf(content, lastAt), wordOf(content, reservedAt))
		if floor < fence.MaxToken {
			drawAbove(t, c, floor)
		} else if token, err := c.Next(); err == nil || !strings.Contains(err.Error(), "last token") {
			t.Fatalf("got token %d, %v after the last", token, err)
		}
	})
}
