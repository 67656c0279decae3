package main

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/lockdir/lockdir/internal/progress"
)

// escape replaces what a terminal would act on, or not show, with Go's escapes.
func escape(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		text = text[size:]
		if !strconv.IsPrint(r) || r == utf8.RuneError {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
	}
	return b.String()
}

// cell returns text as it is if that is plain to read, and otherwise quoted, so
// that no two texts look the same.
func cell(text string) string {
	if text == "" {
		return "-"
	}
	if text != escape(text) || text != strings.TrimSpace(text) || text[0] == '"' || text == "-" {
		return strconv.Quote(text)
	}
	return text
}

// brief quotes the start of a key, for a message.
func brief(key string) string { return clip(progress.Brief(key), 60) }

// clip shortens text to at most the given columns of a terminal.
func clip(text string, columns int) string {
	const more = "..."
	if uniseg.StringWidth(text) <= columns {
		return text
	}
	end, used := 0, len(more)
	for chars := uniseg.NewGraphemes(text); chars.Next(); {
		used += chars.Width()
		if used > columns {
			break
		}
		_, end = chars.Positions()
	}
	return text[:end] + more
}

// pad fills text with spaces up to the given columns of a terminal.
func pad(text string, columns int) string {
	return text + strings.Repeat(" ", max(columns-uniseg.StringWidth(text), 0))
}

// age says how long ago t was, in whole seconds.
func age(t time.Time) string { return progress.Age(t) }
