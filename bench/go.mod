module github.com/lockdir/lockdir/bench

go 1.26.0

replace github.com/lockdir/lockdir => ../

require (
	github.com/gofrs/flock v0.13.2
	github.com/google/pprof v0.0.0-20261207092506-5fc685c84086
	github.com/natefinch/atomic v1.0.1
	github.com/nightlyone/lockfile v1.0.0
	github.com/rogpeppe/go-internal v1.16.0
	github.com/lockdir/lockdir v0.0.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.50.0
)

require github.com/fsnotify/fsnotify v1.10.1 // indirect
