package main

import (
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// acceptDays lets flags that take a time also take days, as sleep(1) and timeout(1) do.
func acceptDays(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		flag.Value = withDays{flag.Value}
	}
}

// withDays is a time that may start with a number of days, as in 1d or 1d12h.
type withDays struct{ pflag.Value }

// Set turns the days into hours, the largest unit that Go's durations have.
func (v withDays) Set(text string) error {
	number, rest, found := strings.Cut(text, "d")
	if days, err := strconv.ParseFloat(number, 64); found && err == nil {
		text = strconv.FormatFloat(days*24, 'f', -1, 64) + "h" + rest
	}
	return v.Value.Set(text)
}
