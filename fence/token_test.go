package fence_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fence"
)

func TestParseTokenTakesWholeNumbersUpToTheLimit(t *testing.T) {
	for text, want := range map[string]fence.Token{"0": 0, "42": 42, "010": 10, "7\r\n": 7, "\t8": 8, "9007199254740991": fence.MaxToken} {
		if got, err := fence.ParseToken(text); got != want || err != nil {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", " ", "-1", "1.5", "0x10", "1_000", "1 2", "٣", "\x1b[2J", "9007199254740992", "18446744073709551616", strings.Repeat("9", 1e4),
	} {
		_, err := fence.ParseToken(text)
		if !isNoToken(err) || len(err.Error()) > 200 || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%.40q gives the error %.300q", text, err)
		}
	}
}

func TestTokensCompareAsNumbers(t *testing.T) {
	rising := []fence.Token{0, 9, 10, 1 << 32, fence.MaxToken}
	for i, a := range rising {
		for j, b := range rising {
			if got := a.Compare(b); got != max(-1, min(i-j, 1)) {
				t.Errorf("%v compared with %v is %d", a, b, got)
			}
		}
	}
}

func TestATokenIsAJSONNumberAndMayArriveAsAString(t *testing.T) {
	text, err := json.Marshal(map[fence.Token]fence.Token{3: fence.MaxToken})
	if err != nil || string(text) != `{"3":9007199254740991}` {
		t.Errorf("got %s, %v", text, err)
	}
	var back map[fence.Token]fence.Token
	if err := json.Unmarshal(text, &back); err != nil || back[3] != fence.MaxToken {
		t.Errorf("got %v, %v", back, err)
	}
	const before = 5
	for text, want := range map[string]fence.Token{`12`: 12, `"12"`: 12, `"12\n"`: 12, `null`: before} {
		got := fence.Token(before)
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s gives %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{`-1`, `1.5`, `""`, `"null"`, `true`, `[1]`, `9007199254740992`} {
		got := fence.Token(before)
		if err := json.Unmarshal([]byte(text), &got); !isNoToken(err) || got != before {
			t.Errorf("%s gives %d, %v", text, got, err)
		}
	}
}

func TestATokenIsAnSQLInteger(t *testing.T) {
	if v, err := driver.DefaultParameterConverter.ConvertValue(fence.MaxToken); v != int64(1<<53-1) || err != nil {
		t.Errorf("the highest token is sent as %#v, %v", v, err)
	}
	if v, err := driver.DefaultParameterConverter.ConvertValue(fence.MaxToken + 1); err == nil {
		t.Errorf("too high a token is sent as %#v", v)
	}
	// Drivers give a numeric column in any of these types.
	const want = 1798875000000001
	for _, src := range []any{int64(want), uint64(want), float64(want), "1798875000000001", []byte("1798875000000001")} {
		var got sql.Null[fence.Token]
		if err := got.Scan(src); err != nil || got.V != want {
			t.Errorf("%#v gives %d, %v", src, got.V, err)
		}
	}
	got := fence.Token(want)
	for _, src := range []any{int64(-1), int64(1 << 53), 1.5, math.NaN(), math.Inf(1), "x", true, time.Unix(1, 0)} {
		if err := got.Scan(src); !isNoToken(err) || got != want {
			t.Errorf("%#v gives %d, %v", src, got, err)
		}
	}
	if err := got.Scan(nil); err != nil || got != 0 {
		t.Errorf("NULL gives %d, %v", got, err)
	}
}

func FuzzToken(f *testing.F) {
	for _, seed := range []string{"0", " 12\n", "9007199254740991", "9007199254740992", "-0", `"7"`, "1e3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var decoded fence.Token
		if json.Unmarshal([]byte(text), &decoded) == nil && decoded > fence.MaxToken {
			t.Fatalf("JSON gives %d", decoded)
		}
		token, err := fence.ParseToken(text)
		if err != nil {
			return
		}
		if n, ok := new(big.Int).SetString(strings.TrimSpace(text), 10); !ok || n.String() != token.String() {
			t.Fatalf("read as %v, but it is %v", token, n)
		}
		// Through a reader that knows only floats.
		var loose any
		data, err := json.Marshal(token)
		noError(t, err)
		noError(t, json.Unmarshal(data, &loose))
		noError(t, decoded.Scan(loose))
		if decoded != token {
			t.Fatalf("%v comes back as %v", token, decoded)
		}
	})
}

func isNoToken(err error) bool { return err != nil && strings.Contains(err.Error(), "is not a token") }
