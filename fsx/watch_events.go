//go:build (linux || darwin || windows) && !lockdir_portable

package fsx

const hasEvents = true
