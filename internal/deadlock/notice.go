package deadlock

import (
	"fmt"
	"strings"

	"github.com/lockdir/lockdir/store"
)

// A notice is the text in which one Locker publishes its waits.
const (
	// A request is its PID, arrival, rank, mode, program, label and key.
	requestFormat = "%d %d %d %s %q %q %q"

	// The last line shows that the notice is whole.
	endFormat = "round %d\n"
)

func formatRequest(key string, p store.Party) string {
	return fmt.Sprintf(requestFormat, p.PID, p.Since.UnixNano(), p.Rank, p.Mode, p.Program, p.Label, key)
}

func parseRequest(text string) (key string, p store.Party, ok bool) {
	var arrival store.Arrival
	var mode string
	_, err := fmt.Sscanf(text, requestFormat, &p.PID, &arrival, &p.Rank, &mode, &p.Program, &p.Label, &key)
	p.Since = arrival.Time()
	p.Mode, ok = store.ParseMode(mode)
	return key, p, ok && err == nil
}

func formatNotice(waits []Wait, round int) (text []byte) {
	for _, w := range waits {
		text = fmt.Appendln(text, "wait", formatRequest(w.Key, w.Party))
		if w.Queued {
			text = fmt.Appendln(text, "queued")
		}
		for _, h := range w.Under {
			text = fmt.Appendln(text, "under", formatRequest(h.Key, h.Party))
		}
		for _, run := range w.Runs {
			text = fmt.Appendln(text, "run", run)
		}
	}
	return fmt.Appendf(text, endFormat, round)
}

// parseNotice returns no waits unless the notice is whole, and it understands them all.
func parseNotice(text []byte) (waits []Wait, round int) {
	last := &Wait{} // It takes the lines that come before any wait.
	for line := range strings.Lines(string(text)) {
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch field {
		case "wait", "under":
			key, p, ok := parseRequest(value)
			switch {
			case !ok:
				return nil, 0
			case field == "under":
				last.Under = append(last.Under, Hold{key, p})
			default:
				waits = append(waits, Wait{Key: key, Party: p})
				last = &waits[len(waits)-1]
			}
		case "queued":
			last.Queued = true
		case "run":
			last.Runs = append(last.Runs, value)
		case "round":
			if _, err := fmt.Sscanf(line, endFormat, &round); err == nil && strings.HasSuffix(line, "\n") {
				return waits, round
			}
		}
	}
	return nil, 0
}
