package lockdir

import "log/slog"

// LogValue implements [slog.LogValuer], with the lease's key, mode, token, label and wait.
func (l *Lease) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("key", l.Key())}
	if len(l.keys) > 1 {
		attrs = append(attrs, slog.Int("keys", len(l.keys)))
	}
	attrs = append(attrs, slog.String("mode", l.mode.String()), slog.Uint64("token", uint64(l.Token())))
	if label := l.currentLabel(); label != "" {
		attrs = append(attrs, slog.String("label", label))
	}
	return slog.GroupValue(append(attrs, slog.Duration("waited", l.waited))...)
}

// LogValue implements [slog.LogValuer], with a field for each of the error's that is set.
func (e *Error) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("op", e.Op)}
	if e.Key != "" {
		attrs = append(attrs, slog.String("key", e.Key), slog.String("mode", e.Mode.String()))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("cause", e.Err.Error()))
	}
	if e.Waited > 0 {
		attrs = append(attrs, slog.Duration("waited", e.Waited))
	}
	if !e.InTheWay.Idle() {
		attrs = append(attrs, slog.Any("in_the_way", e.InTheWay))
	}
	return slog.GroupValue(attrs...)
}
