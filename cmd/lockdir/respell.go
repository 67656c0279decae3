package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// This file respells a command line that run has refused, once for each way in which
// it could have been meant. Where the user's own words do not fit a reading, or are
// too many to show, the general form stands in for them.

// mostWords is the length of the longest line that is shown again.
const mostWords = 100

// reading is one meaning of a refused line, and the arguments of run that spell it.
type reading struct{ condition, spelling string }

func refusal(cause error, readings ...reading) error {
	o := &outcome{status: exitUsage, cause: cause}
	for _, r := range readings {
		o.advice = append(o.advice, r.condition, "  lockdir run "+r.spelling)
	}
	return o
}

// spell returns words for pasting into a shell, or else the general form.
func spell(words []string, general string) string {
	if len(words) == 0 || len(words) > mostWords {
		return general
	}
	return shellLine(words)
}

func (l *commandLine) withKeyFlag() string {
	return spell(slices.Concat(l.keyedHead(), l.rest()), "-k KEY -- COMMAND")
}

func (l *commandLine) asCommand() string {
	return spell(slices.Concat(l.words[:l.next], []string{"--"}, l.rest()), "KEY -- COMMAND")
}

func (l *commandLine) asKeysForCommand() string {
	return spell(l.allAsKeys(), "-k KEY -k KEY -- COMMAND")
}

func (l *commandLine) asLongerScript() string {
	var words []string
	if last := l.next - 1; l.scriptAfterKey && l.words[last] == l.job.script {
		words = slices.Concat(l.words[:last], []string{l.job.script + " " + shellLine(l.rest())})
	}
	return spell(words, "KEY -c 'SCRIPT'")
}

func (l *commandLine) asKeysForScript() string {
	var words []string
	if !l.scriptAfterKey {
		words = l.allAsKeys()
	}
	return spell(words, "-k KEY -k KEY -c 'SCRIPT'")
}

// keyedHead returns the words read so far, with -k before the bare key.
func (l *commandLine) keyedHead() []string {
	head := slices.Clone(l.words[:l.next])
	if l.keyAt >= 0 {
		head = slices.Insert(head, l.keyAt, "-k")
	}
	return head
}

// allAsKeys returns the line with -k before each bare word up to the "--". It returns
// nil if the flags among those words cannot be run's, or if the line is too long.
func (l *commandLine) allAsKeys() []string {
	if len(l.words) > mostWords {
		return nil
	}
	flags, trial := trialFlags()
	words, rest := l.keyedHead(), l.rest()
	for len(rest) > 0 && flags.ArgsLenAtDash() < 0 {
		if flags.Parse(rest[1:]) != nil || trial.scripted() {
			return nil
		}
		keyAndFlags := rest[:len(rest)-flags.NArg()]
		words = slices.Concat(words, []string{"-k"}, keyAndFlags)
		rest = flags.Args()
	}
	return append(words, rest...)
}

// trialFlags returns a copy of run's flags on which words can be tried to no effect.
func trialFlags() (*pflag.FlagSet, *job) {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringP("dir", "d", "", "")
	j := declare(flags)
	return flags, j
}

func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(word)
	}
	return strings.Join(quoted, " ")
}

// shellWord quotes a word for the system's shell, and leaves nothing in it that a
// terminal would act on.
func shellWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:+"
	switch {
	case word != "" && strings.Trim(word, plain) == "":
		return word
	case runtime.GOOS == "windows":
		return `"` + strings.ReplaceAll(escape(word), `"`, `""`) + `"`
	case word == escape(word):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// Only $'...' can spell a control character. Octal means the same in every locale.
	var b strings.Builder
	for _, c := range []byte(word) {
		if strings.IndexByte(plain, c) >= 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, `\%03o`, c)
		}
	}
	return "$'" + b.String() + "'"
}
