package main

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"
)

// read fills in the job from run's arguments, which have one of these forms:
//
//	[FLAGS] KEY [FLAGS] [--] COMMAND...
//	[FLAGS] KEY [FLAGS] -c SCRIPT
//
// KEY is left out if a -k comes before it. The reading depends on nothing but the
// words. A line that could have been meant in two ways is refused, because a wrong
// guess would run the wrong command.
func (j *job) read(flags *pflag.FlagSet, args []string) error {
	l := &commandLine{job: j, flags: flags, words: args, keyAt: -1}
	if err := l.readFlags(); err != nil {
		return err
	}
	if len(j.keys) == 0 && l.atBareWord() {
		l.keyAt = l.next
		j.keys = append(j.keys, args[l.next])
		l.next++
		if err := l.readFlags(); err != nil {
			return err
		}
	}
	if err := l.check(); err != nil {
		return err
	}
	j.argv = l.rest()
	if j.scripted() {
		j.argv = shell(j.script)
	}
	if !flags.Changed("label") {
		j.label = commandName(j.argv[0])
	}
	slices.Sort(j.keys)
	j.keys = slices.Compact(j.keys)
	return nil
}

// commandLine is run's arguments, and how far they have been read.
type commandLine struct {
	job   *job
	flags *pflag.FlagSet
	words []string

	next           int  // the index of the first word not yet read
	keyAt          int  // the index of the key that has no -k, or -1
	scriptAfterKey bool // -c stands where a command would
}

func (l *commandLine) rest() []string { return l.words[l.next:] }

// atBareWord reports whether a word is left that no "--" has marked as the command.
func (l *commandLine) atBareWord() bool { return len(l.rest()) > 0 && l.flags.ArgsLenAtDash() < 0 }

// readFlags reads up to the next bare word, or past a "--".
func (l *commandLine) readFlags() error {
	if err := l.flags.ParseAll(l.rest(), l.setFlag); err != nil {
		return usage("%w", err)
	}
	l.next = len(l.words) - l.flags.NArg()
	return nil
}

func (l *commandLine) setFlag(flag *pflag.Flag, value string) error {
	switch {
	case flag.Name == "command":
		l.scriptAfterKey = len(l.job.keys) > 0
	case l.scriptAfterKey:
		// In "run k -c make -n", taking -n for run's own would run make in earnest.
		return fmt.Errorf("--%s follows the script, and may have been meant for it: put it before -c, or inside the script's quotes", flag.Name)
	}
	return l.flags.Set(flag.Name, value)
}

// check refuses the line unless it has exactly one reading.
func (l *commandLine) check() error {
	if l.keyAt >= 0 {
		if err := checkBareKey(l.words[l.keyAt]); err != nil {
			return refusal(err, reading{"If you mean that very key:", l.withKeyFlag()})
		}
	}
	if l.atBareWord() {
		if err := l.checkBareWord(); err != nil {
			return err
		}
	}
	switch j := l.job; {
	case len(j.keys) == 0:
		return usage("no key: write lockdir run KEY -- COMMAND")
	case j.scripts > 1:
		return usage("-c can be given only once: join the scripts with &&")
	case j.scripted() && len(l.rest()) > 0:
		return usage("-c takes one script, and cannot go with another command")
	case !j.scripted() && len(l.rest()) == 0:
		return usage("no command: write lockdir run KEY -- COMMAND")
	}
	return nil
}

// checkBareWord refuses the word after the key, unless it can only start the command.
func (l *commandLine) checkBareWord() error {
	word := l.rest()[0]
	if err := checkDash(word); err != nil {
		return usage("%s %w", brief(word), err)
	}
	switch {
	case l.job.scripted():
		return refusal(fmt.Errorf("-c takes one script, and %s could be a part of it or another key", brief(word)),
			reading{"If it is a part of the script, quote the whole:", l.asLongerScript()},
			reading{"If it is a key:", l.asKeysForScript()})
	case slices.Contains(l.rest(), "--"):
		return refusal(fmt.Errorf(`%s stands between the key and "--", so it could be the command or another key`, brief(word)),
			reading{"If the command starts there:", l.asCommand()},
			reading{`If it starts after the "--":`, l.asKeysForCommand()})
	}
	return nil
}
