package seam

import "time"

// Span returns d, which is how long an idle lock file serves. While a test decides when
// that ends, it returns a time that no test reaches.
func Span(d time.Duration) time.Duration {
	if h := installed.Load(); h != nil && h.Expire != nil {
		return 24 * time.Hour
	}
	return d
}

// AfterSpan is [time.AfterFunc] for the end of such a span.
func AfterSpan(d time.Duration, expire func()) {
	if h := installed.Load(); h != nil && h.Expire != nil {
		h.Expire(expire)
		return
	}
	time.AfterFunc(d, expire)
}
