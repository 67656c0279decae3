//go:build !darwin && !windows

package fsx

import "github.com/fsnotify/fsnotify"

type notifier = fsnotify.Watcher

func newNotifier() (*notifier, error) { return fsnotify.NewWatcher() }
