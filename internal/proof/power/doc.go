// Package power tests the promises across power loss and a clock set back. It
// holds only tests.
//
// A model of the disk follows the real code's file operations. At each of them it
// makes images in which what was synced survives, along with any part of what was
// not, and the real code then starts on each image, in a new boot and with the
// clock set back. As root on Linux, the same is done once with ext4 itself.
//
//	go test ./internal/proof/power                   # a few images at every point
//	go test ./internal/proof/power -power.images 50  # many more
//	go test ./internal/proof/power -power.seed 2     # others
package power
