package locktest_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/lockdir/lockdir/locktest"
)

func constant[T any](value T) locktest.Fixture[T] {
	return locktest.Fixture[T]{Name: "constant", SetUp: func(context.Context) (T, error) { return value, nil }}
}

type server struct {
	Started time.Time
	Address netip.AddrPort
	Tags    []string `json:",omitempty"`
	Peers   map[string][]*server
	Extra   any
	id      string
	stop    func()
}

func TestAValueThatJSONWouldChangeIsTornDown(t *testing.T) {
	freshDir(t)
	for part, value := range map[string]server{
		"value.id ":           {id: "real"},
		"value.stop ":         {stop: func() {}},
		"value.Extra ":        {Extra: 1},
		"value.Peers[][].id ": {Peers: map[string][]*server{"a": {nil, {id: "real"}}}},
	} {
		f, tornDown := constant(value), false
		f.TearDown = func(_ context.Context, s server) error {
			tornDown = s.id == value.id
			return nil
		}
		contains(t, runSpy("TestA", func(t testing.TB) { f.Use(t) }).errors, part, "does not survive JSON")
		if !tornDown {
			t.Errorf("%s: the real value was not torn down", part)
		}
	}
}

func TestTimesAndEmptyListsTravel(t *testing.T) {
	freshDir(t)
	sent := server{Started: time.Now(), Address: netip.MustParseAddrPort("127.0.0.1:5432"), Tags: []string{}, Extra: "text"}
	if got := constant(&sent).Use(t); !got.Started.Equal(sent.Started) || got.Address != sent.Address {
		t.Errorf("got %v, want %v", got, sent)
	}
}

func TestOneNameHasOneType(t *testing.T) {
	locks := freshDir(t)
	constant(server{}).Use(t)
	s := runSpy("TestA", func(t testing.TB) { constant(struct{ Port int }{1}).Use(t) })
	contains(t, s.errors, "locktest_test.server", "need different Names")
	if st := status(t, locks, "locktest:fixture-users/constant"); len(st.Holders) != 1 {
		t.Errorf("the fixture's users are %v", st)
	}
}
