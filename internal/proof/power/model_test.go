//go:build unix

package power

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

var (
	images = flag.Int("power.images", 1, "random images of each state of the disk")
	seed   = flag.Uint64("power.seed", 1, "which random images")
)

// outage is one way in which power loss can leave the disk.
type outage struct {
	before  string // the operation that never happened
	image   image
	highest lockdir.Token
}

// life is the time from a boot to a power loss, at whichever point.
type life struct {
	t       *testing.T
	dir     string
	disk    *disk
	random  *rand.Rand
	highest lockdir.Token // of all tokens given out, in earlier lives too
	outages []outage
	seen    map[string]int // outages, by image

	hurrying bool // only syncs are worth a look
	nested   bool // a rival draws during a sync
}

func TestTokensRiseAndKeysFreeAfterPowerLossAtEveryPoint(t *testing.T) {
	top, err := fsx.Resolve(t.TempDir())
	must(t, err)
	dir := filepath.Join(top, "new", "parent", "locks")
	random := rand.New(rand.NewPCG(*seed, 0))
	last := outage{image: image{".": nil}}
	// Each life starts from an outage of the one before. In the second and third the
	// clock is behind the tokens, and every recovery is in the year 2000, behind them
	// all. The empty ID is that of a system which does not tell its boots.
	for _, b := range []struct {
		id    string
		years time.Duration
		work  func(*life)
	}{
		{"first", 3, (*life).work},
		{"second", 2, (*life).work},
		{"", 1, (*life).work},
		{"fourth", 4, func(l *life) { l.outlast(6 * time.Second) }},
		{"", 5, func(l *life) { l.outlast(60 * time.Millisecond) }},
	} {
		id := b.id
		l := &life{dir: dir, random: random, highest: last.highest, seen: map[string]int{}}
		last.image.restore(t, top)
		inBoot(t, id, func(t *testing.T) {
			time.Sleep(b.years * 365 * 24 * time.Hour)
			l.t, l.disk = t, newDisk(t, top)
			defer seam.Install(seam.Hooks{Before: l.before})()
			b.work(l)
		})
		// The latest first, so that the fence file keeps its inode for as long as it exists.
		for n := len(l.outages) - 1; n >= 0; n-- {
			o := l.outages[n]
			o.image.restore(t, top)
			next := fmt.Sprint("after ", id)
			if id == "" {
				next = ""
			}
			inBoot(t, next, func(t *testing.T) {
				defer func() {
					if t.Failed() {
						t.Logf("boot %q lost power before %s, and left %q", id, o.before, o.image)
					}
				}()
				checkRecovery(t, dir, o.highest)
			})
		}
		t.Logf("boot %q: %d images", id, len(l.outages))
		last = outage{image: l.disk.cut(someOf(random)), highest: l.highest}
	}
}

// before cuts the power, in several ways, just before an operation.
func (l *life) before(op seam.Op, path string) error {
	if l.hurrying && op != seam.Sync {
		return nil
	}
	l.cut(string(op) + " " + strings.TrimPrefix(path, l.disk.top))
	if op != seam.Sync || !strings.HasPrefix(path, l.disk.top) {
		return nil
	}
	if path == filepath.Join(l.dir, "fence") && !l.nested {
		// Another process may draw while this one waits for the disk.
		l.nested = true
		l.draw(1)
		l.nested = false
	}
	l.disk.scan(path).sync()
	return nil
}

func (l *life) cut(before string) {
	l.disk.scan(l.disk.top)
	ways := []survival{nothingUnsynced, everything}
	if _, known := l.seen[fmt.Sprint(l.disk.cut(everything))]; !known {
		for range *images {
			ways = append(ways, someOf(l.random))
		}
	}
	for _, survives := range ways {
		o := outage{before, l.disk.cut(survives), l.highest}
		id := fmt.Sprint(o.image)
		// This process goes on running, as might another with its PID and start time.
		for name, content := range o.image {
			if this := []byte(staleness.Self().Boot); len(this) > 0 && bytes.Contains(content, this) {
				o.image[name] = bytes.ReplaceAll(content, this, []byte("an earlier boot"))
			}
		}
		if i, known := l.seen[id]; known {
			l.outages[i] = o // the same image, with more tokens to beat
		} else {
			l.seen[id], l.outages = len(l.outages), append(l.outages, o)
		}
	}
}

func (l *life) gave(token lockdir.Token) { l.highest = max(l.highest, token) }

// draw takes n tokens as another process would.
func (l *life) draw(n int) {
	dir, err := fsx.OpenDir(l.dir)
	must(l.t, err)
	counter, err := fence.OpenCounter(dir, "fence")
	must(l.t, err)
	was := l.hurrying
	l.hurrying = true
	for range n {
		token, err := counter.Next()
		must(l.t, err)
		l.gave(token)
	}
	l.hurrying = was
	l.cut("the next draw")
	must(l.t, errors.Join(counter.Close(), dir.Close()))
}

// work makes every kind of file, and goes through several reservations.
func (l *life) work() {
	t, ctx, before := l.t, l.t.Context(), l.highest
	s, err := ticketqueue.Open(l.dir)
	must(t, err)
	var claims []store.Claim
	ask := func(req store.Request) {
		claim, err := s.Ask(ctx, req)
		must(t, err)
		l.gave(claim.Token())
		claims = append(claims, claim)
	}
	ask(store.Request{Key: "held", Label: "label"})
	if claims[0].Token() <= before {
		t.Errorf("token %d follows %d", claims[0].Token(), before)
	}
	ask(store.Request{Key: "passed"})
	ask(store.Request{Key: "passed"}) // a ticket
	l.draw(8)
	must(t, claims[1].Release())
	must(t, claims[2].Wait(ctx))
	l.gave(claims[2].Token())
	ask(store.Request{Key: "read", Mode: store.Shared})
	must(t, errors.Join(claims[0].Release(), claims[2].Release(), claims[3].Release(), s.Close()))
	l.cut("the end")
}

// outlast draws while the clock passes several reservations. A step is over half of
// one, so that the draw after it renews in the background.
func (l *life) outlast(step time.Duration) {
	l.nested = true // A rival would renew too, and the model follows one goroutine at a time.
	dir, err := fsx.OpenDir(l.dir)
	must(l.t, err)
	counter, err := fence.OpenCounter(dir, "fence")
	must(l.t, err)
	for _, pause := range []time.Duration{time.Second, step, step, time.Minute} {
		time.Sleep(pause)
		token, err := counter.Next()
		must(l.t, err)
		synctest.Wait() // A renewal looks at the life too, so it has to end first.
		l.gave(token)
		l.cut("the next draw")
	}
	must(l.t, errors.Join(counter.Close(), dir.Close()))
}
