//go:build unix && !darwin

package fsx

func (d *Dir) move(name, source string) error { return d.moveByLink(name, source) }
